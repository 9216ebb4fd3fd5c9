/* One copy of each name, kept until the client ends.
 *
 * Interned strings are equal exactly when their pointers are, also across profiles, which is how
 * two builds are matched. They are valid UTF-8: other bytes become '?'. Not thread-safe.
 */
#pragma once

#include <stddef.h>

#include "base/memory.h"

const char *intern(const char *text) NEVER_NULL;
const char *intern_span(const char *text, size_t length) NEVER_NULL;
const char *intern_format(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
