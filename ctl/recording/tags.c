#include "recording/tags.h"

#include <string.h>

enum { TAG_MAX = 1024 };

bool tag_is_valid(const char *tag)
{
    const char *sign = strchr(tag, '=');
    if (!sign || sign == tag)
        return fail("--tag takes KEY=VALUE, such as commit=1a2b3c, and not \"%s\"", tag) == 0;
    if (strlen(tag) > TAG_MAX)
        return fail("--tag takes up to %d bytes", TAG_MAX) == 0;
    return true;
}

json_t *tags_object(const struct word_list *tags)
{
    json_t *object = tags->count ? json_object() : NULL;
    for (size_t i = 0; i < tags->count; i++) {
        const char *tag = tags->items[i], *sign = strchr(tag, '=');
        json_object_set_new(object, intern_span(tag, sign - tag), json_string(intern(sign + 1)));
    }
    return object;
}
