#include "output/note.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/compiler.h"

enum { NOTES_KEPT = 6, NOTE_BYTES = 640 };

static char notes[NOTES_KEPT][NOTE_BYTES] LARGE;
static size_t count;
static struct stat first_stderr;

void notes_load(void)
{
    fstat(STDERR_FILENO, &first_stderr);
}

static size_t oldest_kept(void)
{
    return count > NOTES_KEPT ? count - NOTES_KEPT : 0;
}

/* Returns the sentence, or NULL if it is a repeat, as from a timer on a full disk. */
static const char *keep(const char *format, va_list arguments)
{
    char sentence[NOTE_BYTES];
    vsnprintf(sentence, sizeof(sentence), format, arguments);
    for (size_t i = oldest_kept(); i < count; i++)
        if (strcmp(notes[i % NOTES_KEPT], sentence) == 0)
            return NULL;
    return memcpy(notes[count++ % NOTES_KEPT], sentence, sizeof(sentence));
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep(format, arguments);
    va_end(arguments);
}

/* A daemon may have a data file or a client at number 2 by now, and a full pipe would block. */
static bool stderr_is_usable(void)
{
    struct stat now;
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino && poll(&output, 1, 0) == 1 &&
           output.revents == POLLOUT;
}

void note_aloud(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *sentence = keep(format, arguments);
    va_end(arguments);
    if (!sentence || !stderr_is_usable())
        return;
    char line[NOTE_BYTES + 64];
    int length = snprintf(line, sizeof(line), "profctl: process %d: %s\n", getpid(), sentence);
    (void)!write(STDERR_FILENO, line, length);
}

void notes_describe(struct text *json)
{
    for (size_t i = oldest_kept(); i < count; i++)
        json_string(json, NULL, notes[i % NOTES_KEPT]);
}
