#include "profilers/callgrind/valgrind_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/proc.h"

static void append_file(struct text *text, const char *path)
{
    proc_read_file(path, text);
    text_append(text, "", 1);
}

static bool valgrind_trusts(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
           !(file.st_mode & S_IWOTH);
}

/* Each word ends in a NUL. Returns where the command line's begin. Valgrind shows the program a
 * command line of its own in /proc/self, but not in /proc/thread-self. */
static size_t gather_words(struct text *words)
{
    char home_file[PATH_MAX];
    const char *home = getenv("HOME"), *variable = getenv("VALGRIND_OPTS");
    snprintf(home_file, sizeof(home_file), "%s/.valgrindrc", home ? home : "");
    if (home && valgrind_trusts(home_file))
        append_file(words, home_file);
    if (variable)
        text_append(words, variable, strlen(variable) + 1);
    if (valgrind_trusts(".valgrindrc"))
        append_file(words, ".valgrindrc");
    for (size_t i = 0; i < words->length; i++)
        if (strchr(" \t\r\n", words->data[i]))
            words->data[i] = '\0';
    size_t command_line = words->length;
    append_file(words, "/proc/thread-self/cmdline");
    return command_line;
}

/* What follows "--NAME=" or "--callgrind:NAME=", or NULL. */
static const char *value_of(const char *word, const char *name)
{
    static const char for_tool[] = "--callgrind:";
    if (strncmp(word, "--", 2) != 0)
        return NULL;
    word += strncmp(word, for_tool, strlen(for_tool)) == 0 ? strlen(for_tool) : 2;
    return strncmp(word, name, strlen(name)) == 0 && word[strlen(name)] == '='
               ? word + strlen(name) + 1
               : NULL;
}

static void append_escaped(struct text *text, const char *literal)
{
    for (; literal && *literal; literal++)
        text_format(text, *literal == '%' ? "%%%c" : "%c", *literal);
}

/* Expands %q{VARIABLE}. Returns false at an escape that only valgrind can expand. */
static bool append_pattern(struct text *text, const char *pattern)
{
    for (const char *end; *pattern; pattern = end) {
        if (strncmp(pattern, "%q{", 3) == 0 && (end = strchr(pattern, '}'))) {
            char name[NAME_MAX];
            snprintf(name, sizeof(name), "%.*s", (int)(end++ - pattern - 3), pattern + 3);
            append_escaped(text, getenv(name));
        } else if (pattern[0] != '%' || pattern[1] == 'p' || pattern[1] == '%') {
            end = pattern + (pattern[0] == '%' ? 2 : 1);
            text_append(text, pattern, end - pattern);
        } else {
            return false;
        }
    }
    return true;
}

static void set_out_file(struct valgrind_options *options, const char *pattern)
{
    struct text given = {0}, path = {0};
    char folder[PATH_MAX];
    if (!append_pattern(&given, pattern) || !given.data)
        options->obstacle = "the agent can't tell which file --callgrind-out-file names; use no "
                            "escape in it but %p and %q";
    if (given.data && given.data[0] != '/') {
        append_escaped(&path, getcwd(folder, sizeof(folder)));
        text_format(&path, "/");
    }
    snprintf(options->out_file, sizeof(options->out_file), "%s%s", path.data ? path.data : "",
             given.data ? given.data : "/");
    text_free(&given);
    text_free(&path);
}

void valgrind_options_read(struct valgrind_options *options)
{
    struct text words = {0};
    size_t command_line = gather_words(&words);
    const char *out_file = "callgrind.out.%p", *combines = "no", *collects = "yes", *value;
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1) {
        const char *word = words.data + at;
        if (at > command_line && (word[0] != '-' || strcmp(word, "--") == 0))
            break;
        if ((value = value_of(word, "callgrind-out-file")))
            out_file = value;
        else if ((value = value_of(word, "combine-dumps")))
            combines = value;
        else if ((value = value_of(word, "collect-atstart")))
            collects = value;
        else if (value_of(word, "toggle-collect"))
            collects = "no";
    }
    *options = (struct valgrind_options){.collects = strcmp(collects, "yes") == 0};
    set_out_file(options, out_file);
    if (strcmp(combines, "yes") == 0)
        options->obstacle = "--combine-dumps=yes puts every phase in one file; launch valgrind "
                            "without it";
    text_free(&words);
}

void valgrind_expand(const char *pattern, char path[PATH_MAX])
{
    enum { PID_DIGITS_MAX = 12 };
    size_t length = 0;
    for (; *pattern && length < PATH_MAX - PID_DIGITS_MAX; pattern++)
        if (*pattern == '%' && *++pattern == 'p')
            length += snprintf(path + length, PID_DIGITS_MAX, "%d", getpid());
        else
            path[length++] = *pattern;
    path[length] = '\0';
}
