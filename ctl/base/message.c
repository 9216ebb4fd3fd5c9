#include "base/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/progress.h"

static void say(const char *prefix, const char *format, va_list arguments)
{
    progress_clear();
    fflush(stdout);
    fputs(prefix, stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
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
