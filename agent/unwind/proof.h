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

typedef uint32_t __attribute__((may_alias)) half_slot;

struct check {
    const half_slot *slot;
    uint32_t value; /* the low half of the slot */
};

/* Checks are made this many at a time, so a proof is followed by some that always hold. */
enum { PROOF_STRIDE = 8 };

ALWAYS_INLINE void check_set(struct check *check, const uintptr_t *slot)
{
    check->slot = (const half_slot *)slot;
    check->value = (uint32_t)*slot;
}

/* Returns the first check that doesn't hold, or NULL. */
ALWAYS_INLINE const struct check *proof_run(const struct check *check, const struct check *end)
{
    for (; check < end; check += PROOF_STRIDE) {
#pragma GCC unroll 8
        for (int i = 0; i < PROOF_STRIDE; i++)
            if (UNLIKELY(*check[i].slot != check[i].value))
                return &check[i];
    }
    return NULL;
}
