#include "base/backend.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail_with(struct failure *failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof(failure->message), format, arguments);
    va_end(arguments);
    return false;
}

const char *error_text(int error)
{
    const char *text = strerrordesc_np(error);
    return text ? text : "Unknown error";
}

const char *option_value(const struct options *options, const char *key)
{
    for (size_t i = 0; options && i < options->count; i++)
        if (strcmp(options->pairs[i].key, key) == 0)
            return options->pairs[i].value;
    return NULL;
}
