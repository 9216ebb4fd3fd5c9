#include "base/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/progress.h"

/* Messages quote paths and names from files, whose control characters must not reach a terminal. */
static void say(const char *prefix, const char *format, va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);
    for (int at = 0, size; at < length; at += size) {
        unsigned character;
        size = (int)utf8_decode(text + at, length - at, &character);
        if (size == 0 || (is_control_character(character) && character != '\n')) {
            text[at] = '?';
            size = 1;
        }
    }
    progress_clear();
    fflush(stdout);
    fprintf(stderr, "%s%s\n", prefix, length < 0 ? format : text);
    if (length >= 0)
        free(text);
}

int fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("profctl: ", format, arguments);
    va_end(arguments);
    return -1;
}

void warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("profctl: warning: ", format, arguments);
    va_end(arguments);
}
