/* Taking a thread's stack, at the cost of only the frames that changed since the last time.
 *
 * The walker keeps the last stack and its proof, both filled from the end of their arrays, so that
 * the outer part stays in place. A walk steps outward by the rules until it meets a frame of the
 * last stack and the proof of the rest holds. A stack with an unusual frame goes to unwinder.h.
 */
#pragma once

#include "os/unloading.h"
#include "unwind/caller.h"
#include "unwind/proof.h"
#include "unwind/rules.h"

struct frame {
    uintptr_t return_address, sp, fp;
    uint64_t hash; /* of the locations from the outermost frame to this one */
    uint32_t location;
    uint32_t node;        /* in the stack table, or 0 if it isn't known */
    uint16_t first_check; /* of the proof of all frames outside this one */
    bool needs_fp;        /* whether those frames depend on `fp` */
};

struct fresh_frame {
    uintptr_t return_address, sp, fp, cfa;
    const struct rule *rule;
};

enum { CHECKS_MAX = 2 * DEPTH_MAX + 1 };

struct walker {
    uintptr_t anchor;
    uint64_t generation;
    uint32_t innermost;   /* the stack is frames[innermost] to frames[DEPTH_MAX - 1] */
    uint32_t first_check; /* its proof is checks[first_check] to checks[CHECKS_MAX - 1] */
    bool proven;          /* false for a stack that came from the unwinder */
    bool truncated;
    struct caller caller; /* for the slow path */
    union {
        struct fresh_frame fresh[DEPTH_MAX];
        uintptr_t addresses[DEPTH_MAX + 16];
    };
    struct frame frames[DEPTH_MAX + 1]; /* the extra one is the root */
    struct check checks[CHECKS_MAX + PROOF_STRIDE];
};

/* Leaves the caller's stack in the walker, and returns its hash. A zeroed walker is ready. */
uint64_t walk_stack(struct walker *walker, struct caller caller);

/* Where the proof may end. The C library calls main and a thread's routine in only one way, so a
 * return address there needs no proof of the frames outside it. */
size_t walk_proof_end(const struct walker *walker);
