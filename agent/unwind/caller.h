/* Where a walk of the stack begins. */
#pragma once

#include <stdint.h>

#include "util/compiler.h"

enum { DEPTH_MAX = 512 };

/* Where a hook was called from. It is good only while the hook's frame lives. */
struct caller {
    const uintptr_t *frame; /* the caller's frame pointer, then the return address */
    uintptr_t sp;
};

#define CALLER() ((struct caller){__builtin_frame_address(0), (uintptr_t)__builtin_dwarf_cfa()})

/* A walk starts from the hook's frame, so the compiler must not give that up for a tail call. */
ALWAYS_INLINE void *keep_frame(void *result)
{
    __asm__ volatile("" : "+r"(result));
    return result;
}
