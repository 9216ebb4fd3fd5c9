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
    uintptr_t return_address, sp;
    uintptr_t fp;              /* 0 unless the frames outside this one depend on it */
    struct check *first_check; /* of the proof of those frames */
    uint64_t hash;             /* of the locations from the outermost frame to this one */
    uint32_t location;
    uint32_t node; /* in the stack table, or 0 if it isn't known */
};

/* The next one's `sp` is this one's CFA. */
struct fresh_frame {
    uintptr_t return_address, sp;
    const struct rule *rule;
};

enum { CHECKS_MAX = 2 * DEPTH_MAX + 1 };

struct walker {
    uint64_t generation;
    struct frame *innermost;   /* the stack is from here to before walk_root() */
    struct check *first_check; /* its proof is from here to checks[CHECKS_MAX - 1] */
    bool proven;               /* false for a stack that came from the unwinder */
    bool truncated;
    struct caller caller;
    union {
        struct fresh_frame fresh[DEPTH_MAX + 1];
        uintptr_t addresses[DEPTH_MAX + 16];
    };
    struct frame frames[DEPTH_MAX + 1];
    struct check checks[CHECKS_MAX + PROOF_STRIDE];
};

/* What is outside the outermost frame. */
#define walk_root(walker) (&(walker)->frames[DEPTH_MAX])

/* Leaves the caller's stack in the walker, and returns its hash. A zeroed walker is ready. */
uint64_t walk_stack(struct walker *walker, struct caller caller);

/* Where the proof may end. The C library calls main and a thread's routine in only one way, so a
 * return address there needs no proof of the frames outside it. */
const struct check *walk_proof_end(const struct walker *walker);
