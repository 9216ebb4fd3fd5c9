/* Which functions one build inlines and the other calls. */
#pragma once

#include "model/profile.h"

/* A function under a caller. */
struct link {
    uint32_t caller, function;
    double called, inlined; /* the cost by way of each */
};

struct links {
    const struct profile *profile;
    double total;
    VECTOR(struct link) all;
    struct id_map by_names; /* both of them, without parameters */
};

struct links links_gather(struct measure measure);
void links_free(struct links *links);

/* By function of `calling`: the caller that `inlining` has it inlined into instead, or NONE.
 * `certain` says whether `inlining` shows that, or only has no trace of the function. */
struct inlining_change {
    uint32_t caller;
    bool certain;
    double cost;
};

struct inlining_change *inlining_changes(const struct links *inlining,
                                         const struct links *calling) NEVER_NULL;
