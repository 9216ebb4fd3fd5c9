/* The function table: what each function costs by itself, and with all that it calls. */
#pragma once

#include "model/profile.h"

struct function_cost {
    const struct function *function;
    double self, total; /* divided by profile.per; recursion counts once */
    bool estimated;     /* a graph's edges don't settle the total */
};

#define ESTIMATED_TOTAL_NOTE                                                                      \
    "A total marked ~ is an estimate: the code can call back into itself, and callgrind records " \
    "calls, not stacks."

enum cost_order { ORDER_BY_SELF, ORDER_BY_TOTAL };
#define COST_ORDER_CHOICES "self|total"

/* A cost for each of the profile's functions, in their order, for EVERY_PHASE or, if it has
 * stacks, for one. The caller frees the array. */
struct function_cost *function_costs(struct measure measure, uint32_t phase) NEVER_NULL;

/* Sorts the costliest first, and returns how many have a cost at all. */
size_t function_costs_sort(struct function_cost *costs, size_t count, enum cost_order order);

/* The cost of the marked functions together, over every phase. Its `function` is NULL. */
struct function_cost functions_joint_cost(struct measure measure, const bool *functions);

/* By node: its cost with all below it, in a graph with the calls made there. Undivided; the caller
 * frees the array. */
double *node_totals(struct measure measure) NEVER_NULL;

/* Whether any stack or call has one of the marked functions, whatever it costs in a metric. */
bool functions_occur(const struct profile *profile, const bool *functions);

/* The costs of those marked functions that have one, by total. The caller frees the array. */
struct function_cost *member_costs(struct measure measure, const bool *functions,
                                   size_t *count) NEVER_NULL;
