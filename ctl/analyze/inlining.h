/* Which functions one build inlines and the other calls. */
#pragma once

#include "model/profile.h"

/* A function under a caller. */
struct call_pair {
    uint32_t caller, function;
    double called, inlined; /* the cost by way of each */
};

struct call_pairs {
    const struct profile *profile;
    double total;
    VECTOR(struct call_pair) all;
    struct id_map by_names; /* both of them, without parameters */
};

struct call_pairs call_pairs_gather(struct measure measure);
void call_pairs_free(struct call_pairs *pairs);

/* By function of `calling`: the caller that `inlining` has it inlined into instead, or NONE.
 * `certain` says whether `inlining` shows that, or only has no trace of the function. */
struct inlining_change {
    uint32_t caller;
    bool certain;
    double cost;
};

struct inlining_change *inlining_changes(const struct call_pairs *inlining,
                                         const struct call_pairs *calling) NEVER_NULL;
