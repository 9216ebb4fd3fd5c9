/* An array that grows by whole chunks and never moves, so that it can be read without a lock. */
#pragma once

#include <sys/mman.h>

#include "util/pages.h"

/* Maps a chunk unless it is there already. The caller must lock. */
static inline bool chunk_ensure(void *chunks, size_t index, size_t size)
{
    void **chunk = (void **)chunks + index;
    if (!*chunk) {
        *chunk = pages_map((size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE);
        /* A program that has filled one chunk will fill the next, and use it all over. */
        if (*chunk && index > 0)
            pages_advise(*chunk, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    }
    return *chunk != NULL;
}
