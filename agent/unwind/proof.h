/* Proving that the stack is one that was walked before, by reading again what the walk read.
 *
 * A proof is a list of stack slots and their values, from the innermost outward. Each read is one
 * that a fresh walk would make too, given that the reads before it matched. So it is safe as long
 * as it is made in order, even if the old stack has been unmapped since. The reads don't depend on
 * each other, which makes a proof ten times as fast as a walk.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/compiler.h"

struct check {
    int32_t offset; /* from the proof's anchor */
    uint32_t value; /* the low half of the slot */
};

/* Checks are made this many at a time, so a proof is followed by copies of one that holds. */
enum { PROOF_STRIDE = 8 };

typedef uint32_t __attribute__((may_alias)) half_slot;

ALWAYS_INLINE struct check check_of(const uintptr_t *slot, uintptr_t anchor)
{
    return (struct check){(int32_t)((uintptr_t)slot - anchor), (uint32_t)*slot};
}

/* Returns the first check that doesn't hold, or NULL. */
ALWAYS_INLINE const struct check *proof_run(const struct check *check, const struct check *end,
                                            uintptr_t anchor)
{
    for (; check < end; check += PROOF_STRIDE) {
#pragma GCC unroll 8
        for (int i = 0; i < PROOF_STRIDE; i++)
            if (UNLIKELY(*(const half_slot *)(anchor + check[i].offset) != check[i].value))
                return &check[i];
    }
    return NULL;
}
