/* The key=value words of a request. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "protocol.h"

struct options {
    size_t count;
    struct {
        const char *key, *value;
    } pairs[PROTOCOL_OPTIONS_MAX];
};

/* Returns NULL if the key is missing. `options` may be NULL. */
const char *option_value(const struct options *options, const char *key);

/* Whether the key has any value but 0. */
bool option_is_on(const struct options *options, const char *key);
