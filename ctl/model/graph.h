/* Questions about a call graph that stacks would answer directly.
 *
 * An edge says what a call cost, but not where within the callee. The one assumption made here is
 * that a routine spends its time in the same way for all its callers. It matters only where cost
 * can reach a routine both through the code in question and past it, and is then reported.
 */
#pragma once

#include "model/profile.h"

struct graph {
    const struct profile *profile;
    const double *samples, *edges; /* the values of one metric */
    uint32_t *first_edge;          /* by routine, and one more: its range in `edge_ids` */
    uint32_t *edge_ids;            /* without a routine's calls to itself, which add nothing */
    double *inclusive;             /* by routine */

    /* Scratch, all zero between calls. */
    double *waiting, *matched;
    bool *guessed, *edge_matched;
};

/* The values must outlive it. */
struct graph graph_of(const struct profile *profile, const double *sample_values,
                      const double *edge_values);
void graph_free(struct graph *graph);

/* The routines with callees before their callers, but for cycles. The caller frees them. */
uint32_t *graph_postorder(const struct graph *graph) NEVER_NULL;

/* One sample's or one call's cost. A subgraph lists those whose frames lie in some code. */
struct graph_cost {
    uint32_t routine;
    uint32_t edge; /* or NONE for self cost */
    double value;
    bool whole_routine; /* rather than code inlined into it */
};

NAMED_VECTOR(subgraph, struct graph_cost);

/* The cost of a subgraph with all that it calls, counted once. `effort` bounds the edges visited.
 */
double graph_inclusive(struct graph *graph, const struct subgraph *subgraph, size_t effort,
                       bool *estimated);

/* Lists the subgraph that lies at marked nodes (see tree_mark_under). */
void graph_subgraph(const struct graph *graph, const bool *nodes, struct subgraph *subgraph);

/* By routine: the share of its cost that is spent on behalf of the subgraph. Freed by the caller.
 */
double *graph_share_under(struct graph *graph, const struct subgraph *subgraph) NEVER_NULL;

/* By routine: the share of its cost that is spent within the subgraph. Freed by the caller. */
double *graph_share_within(struct graph *graph, const struct subgraph *subgraph) NEVER_NULL;
