/* Which pages a search for leaks has to read. One that was never written holds no pointer, and
 * reading it would waste time, or for shared memory allocate it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it first, in the copy of the process. If it returns false, all private pages seem used. */
bool used_pages_begin(void);

/* Visits the parts of a range that lie on used pages, a page at a time. */
typedef void used_page_visitor(uintptr_t start, uintptr_t end, void *context);
void used_pages_each(uintptr_t start, uintptr_t end, bool is_shared, used_page_visitor *visit,
                     void *context);

/* The first of these pages that is, or is not, in a region of MADV_GUARD_INSTALL; or else `end`. */
uintptr_t guard_pages_find(uintptr_t start, uintptr_t end, bool is_guard);
