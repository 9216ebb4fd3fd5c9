/* Exact mode: every allocation is counted, and every live block is in the shadow table. */
#pragma once

#include <stddef.h>

#include "profilers/heap/allocator.h"
#include "profilers/heap/thread_state.h"

extern HIDDEN const struct hot_calls exact_calls;

/* Before each heap_threads_begin(). */
void exact_begin(void);

/* Counts a block, which may be NULL, for the calling stack, and returns it. It is fastest as a
 * hook's tail call. */
void *exact_count(void *block, size_t size);

/* The same, but returns the site that it charged, or SITE_NONE. */
ALWAYS_INLINE uint32_t exact_allocated(void *block, size_t size)
{
    uint64_t before = heap_thread ? heap_thread->allocated.blocks : 0;
    exact_count(block, size);
    return heap_thread && heap_thread->allocated.blocks != before ? heap_thread->last_site
                                                                  : SITE_NONE;
}

/* Call it before the block is released. */
void exact_freeing(void *block);

/* A patch's handler, for any mode, in front of a free that may take a size and flags too. */
typedef void *release_function(void *block, size_t second, size_t third);
void *exact_free_by(void *block, size_t second, size_t third, size_t unused,
                    release_function *const *release);
