/* Tags: words of the form KEY=VALUE that name a recording, such as its commit. */
#pragma once

#include <jansson.h>

#include "model/patterns.h"

/* Prints a message if it is not. */
bool tag_is_valid(const char *tag);

/* An object of valid tags, or NULL if there are none. Of equal keys, the last counts. */
json_t *tags_object(const struct word_list *tags);
