/* One copy of each name, kept until the client ends.
 *
 * Interned strings are equal exactly when their pointers are, also across profiles, which is how
 * two builds are matched. They are valid UTF-8: other bytes become '?'. Not thread-safe.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

const char *intern(const char *text) NEVER_NULL; /* NULL gives "" */
const char *intern_span(const char *text, size_t length) NEVER_NULL;
const char *intern_format(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
const char *intern_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0) NEVER_NULL;

/* The same within a function that has the parameters "format, ...". */
#define INTERN_ARGUMENTS(format)                           \
    ({                                                     \
        va_list list_;                                     \
        va_start(list_, format);                           \
        const char *text_ = intern_vformat(format, list_); \
        va_end(list_);                                     \
        text_;                                             \
    })

/* The length of the UTF-8 character that starts the text, or 0 if it is not valid. */
size_t utf8_decode(const char *text, size_t length, unsigned *character);

static inline bool is_control_character(unsigned character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0);
}

/* With "?" for each control character, so that it cannot drive a terminal. */
const char *intern_printable(const char *text) NEVER_NULL;
