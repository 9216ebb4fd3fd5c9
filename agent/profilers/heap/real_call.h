/* Telling the program's calls from those that an allocator makes to itself.
 *
 * An allocator that we don't know may build malloc on memalign or calloc on malloc, and add a
 * header to the block. Only the outermost call counts. A signal handler may jump out of that one,
 * so it is taken to be in progress only while its record is intact, a little higher on the same
 * stack.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/compiler.h"

struct real_call {
    const struct real_call *volatile self;
};

extern HIDDEN _Thread_local struct real_call *real_call_in_progress;

/* `local` is any variable of the calling function. */
ALWAYS_INLINE bool real_call_is_in_progress(const void *local)
{
    enum { ALLOCATOR_FRAMES_MAX = 16 << 10 };
    const struct real_call *outer = real_call_in_progress;
    return UNLIKELY(outer) && (uintptr_t)outer - (uintptr_t)local - 1 < ALLOCATOR_FRAMES_MAX &&
           outer->self == outer;
}

/* Returns false for a call from within the allocator, which then needs no real_call_end(). */
ALWAYS_INLINE bool real_call_begin(struct real_call *call)
{
    if (real_call_is_in_progress(call))
        return false;
    call->self = real_call_in_progress = call;
    return true;
}

ALWAYS_INLINE void real_call_end(void)
{
    real_call_in_progress = NULL;
}
