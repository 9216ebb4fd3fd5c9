/* Proving that the stack is one that was walked before, by reading again what the walk read.
 *
 * A proof is a list of stack slots and their values, from the innermost outward. Each read is one
 * that a fresh walk would make too, given that the reads before it matched. So it is safe as long
 * as it is made in order, even if the old stack has been unmapped since. The reads don't depend on
 * each other, which makes a proof ten times as fast as a walk.
 */
#pragma once

#include "heap/common.h"

struct check {
    int32_t offset; /* from the proof's anchor */
    uint32_t value; /* the low half of the slot */
};

typedef uint32_t __attribute__((may_alias)) half_slot;

ALWAYS_INLINE uint32_t check_read(const struct check *check, uintptr_t anchor)
{
    return *(const volatile half_slot *)(anchor + check->offset);
}

ALWAYS_INLINE struct check check_of(const uintptr_t *slot, uintptr_t anchor)
{
    return (struct check){(int32_t)((uintptr_t)slot - anchor), (uint32_t)*slot};
}

/* A check that can't hold for this caller. It ends a proof, and saves the loop a second test. */
ALWAYS_INLINE struct check check_last(struct caller caller, uintptr_t anchor)
{
    struct check check = check_of(&caller.frame[1], anchor);
    check.value = ~check.value;
    return check;
}

/* Returns the first check that doesn't hold. */
ALWAYS_INLINE const struct check *proof_run(const struct check *check, uintptr_t anchor)
{
    for (;; check += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            if (UNLIKELY(check_read(&check[i], anchor) != check[i].value))
                return &check[i];
    }
}
