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

struct call_cost {
    uint32_t caller, callee; /* two different functions */
    double cost;             /* divided */
};

struct call_costs {
    struct call_cost *items;
    size_t count, capacity;
};

/* What neighbours_find() gives for each single function, all at once, except that a graph's costs
 * are not limited to the function's total. The caller frees the items. */
struct call_costs call_costs_find(struct measure measure);
