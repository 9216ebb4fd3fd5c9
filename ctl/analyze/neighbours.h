/* Who calls a set of functions, and what the set calls. */
#pragma once

#include "model/profile.h"

struct neighbour {
    const struct function *function;
    double cost;  /* that flows through it into the set, or out of the set into it; divided */
    double calls; /* NAN unless calls were counted */
    bool inlined; /* always, rather than called */
};

NAMED_VECTOR(neighbours, struct neighbour); /* costliest first */

enum direction { CALLERS, CALLEES };

/* `members` is by function. Recursion counts once. The caller frees the items. */
struct neighbours neighbours_find(struct measure measure, const bool *members,
                                  enum direction direction);
