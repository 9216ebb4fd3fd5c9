#include "util/options.h"

#include <string.h>

const char *option_value(const struct options *options, const char *key)
{
    for (size_t i = 0; options && i < options->count; i++)
        if (strcmp(options->pairs[i].key, key) == 0)
            return options->pairs[i].value;
    return NULL;
}

bool option_is_on(const struct options *options, const char *key)
{
    const char *value = option_value(options, key);
    return value && strcmp(value, "0") != 0;
}
