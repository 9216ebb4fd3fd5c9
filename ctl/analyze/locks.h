/* The locks of a wall profile: how long each was waited for, by whom, and who held it. */
#pragma once

#include "model/profile.h"

struct lock_cost {
    const char *name;     /* a global's symbol, or else its address */
    double waited, waits; /* divided by profile.per */
    double longest;
    const struct function *waiter, *holder; /* those with most of the time, or NULL */
};

NAMED_VECTOR(lock_costs, struct lock_cost);

/* The one waited for longest comes first. The caller frees the items. */
struct lock_costs lock_costs(const struct profile *profile);

/* By function: the main holder of the lock that it waited for longest, or NULL. The caller frees
 * the array. */
const struct function **lock_holders_by_waiter(const struct profile *profile) NEVER_NULL;
