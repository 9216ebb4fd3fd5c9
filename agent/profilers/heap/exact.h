/* Exact mode: every allocation is counted, and every live block is in the shadow table. */
#pragma once

#include <stddef.h>

#include "profilers/heap/allocator.h"
#include "unwind/caller.h"

extern HIDDEN const struct hot_calls exact_calls;

/* Both count a block, which may be NULL. The first returns it; the second returns the site that it
 * charged, or SITE_NONE. */
void *exact_count(void *block, size_t size, struct caller caller);
uint32_t exact_allocated(void *block, size_t size, struct caller caller);

/* Call it before the block is released. */
void exact_freeing(void *block);
