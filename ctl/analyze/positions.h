/* Where within one function its cost lies: by source line, or by instruction. */
#pragma once

#include "model/profile.h"

struct position_cost {
    const char *file; /* these two by line */
    uint32_t line;
    uint32_t module; /* these two by address */
    uint64_t address;
    double self, total; /* divided; the total includes what is called or inlined there */
    uint32_t function;
};

NAMED_VECTOR(position_costs, struct position_cost); /* in order of position */

#define EVERY_FUNCTION NONE

/* `node_self` and `node_total` are by node. The caller frees the items. Cost at an unknown place
 * comes first, with line 0 or address 0. */
struct position_costs costs_by_line(const struct profile *profile, uint32_t function,
                                    const double *node_self, const double *node_total);

/* An instruction of code that is inlined into the function counts as its own here. */
struct position_costs costs_by_address(const struct profile *profile, uint32_t function,
                                       const double *node_self, const double *node_total);
