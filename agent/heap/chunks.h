/* An array that grows by whole chunks and never moves, so that it can be read without a lock. */
#pragma once

#include "base/pages.h"
#include "heap/common.h"

/* Maps a chunk unless it is there already. Call it under heap_lock(). */
static inline bool chunk_ensure(void *pointer_to_chunk, size_t size)
{
    void **chunk = pointer_to_chunk;
    if (!*chunk)
        *chunk = pages_map(size);
    return *chunk != NULL;
}
