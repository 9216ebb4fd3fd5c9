#include "util/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool fail_with(struct failure *failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof(failure->message), format, arguments);
    va_end(arguments);
    return false;
}
