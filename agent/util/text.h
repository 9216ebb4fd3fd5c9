/* A growing buffer of bytes, and JSON written into it. It never calls malloc.
 *
 * Zero it to begin with. Appends don't report errors: check `failed` once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *data; /* ends in a NUL that `length` doesn't count; NULL while empty */
    size_t length, capacity;
    bool failed; /* memory ran out, and something is missing */
};

void text_append(struct text *text, const void *bytes, size_t count);
void text_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_free(struct text *text);

/* Each adds a member, or with a NULL key an array's element, and the comma before it if the text
 * doesn't end in an opening bracket and isn't empty. Bytes that aren't UTF-8 become U+FFFD. */
void json_string(struct text *text, const char *key, const char *value);
void json_integer(struct text *text, const char *key, int64_t value);
void json_unless_zero(struct text *text, const char *key, int64_t value);
void json_boolean(struct text *text, const char *key, bool value);
void json_open(struct text *text, const char *key, char bracket);
void json_close(struct text *text, char bracket);

/* Adds the members or elements that another text holds, without brackets around them. */
void json_splice(struct text *text, const struct text *members);

bool is_utf8(const char *string);
