#include "analyze/neighbours.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/functions.h"
#include "model/stack.h"

struct search {
    const struct profile *profile;
    const bool *members;
    enum direction direction;
    const double *node_costs;
    uint32_t *depths;        /* by function: how often it is a neighbour on the current stack */
    struct neighbour *found; /* by function */
};

/* The function that a call makes a neighbour, or NONE. */
static uint32_t neighbour_of(const struct search *search, uint32_t caller, uint32_t callee)
{
    uint32_t inside = search->direction == CALLERS ? callee : caller;
    uint32_t outside = search->direction == CALLERS ? caller : callee;
    return search->members[inside] && !search->members[outside] ? outside : NONE;
}

static uint32_t neighbour_at(const struct search *search, uint32_t node)
{
    uint32_t parent = search->profile->nodes.items[node].parent;
    return parent == NONE ? NONE
                          : neighbour_of(search, node_frame(search->profile, parent)->function,
                                         node_frame(search->profile, node)->function);
}

static void enter_node(void *context, uint32_t node)
{
    struct search *search = context;
    uint32_t function = neighbour_at(search, node);
    if (function == NONE || search->depths[function]++ > 0 || search->node_costs[node] == 0)
        return;
    search->found[function].cost += search->node_costs[node];
    search->found[function].inlined &= node_frame(search->profile, node)->inlined;
}

static void leave_node(void *context, uint32_t node)
{
    struct search *search = context;
    uint32_t function = neighbour_at(search, node);
    if (function != NONE)
        search->depths[function]--;
}

static void add_edges(struct search *search, const struct metric *metric)
{
    const struct profile *profile = search->profile;
    const struct metric *calls = profile_find_metric(profile, "calls");
    for (size_t i = 0; i < profile->edges.count && calls; i++) {
        const struct edge *edge = &profile->edges.items[i];
        const struct routine *callee = &profile->routines.items[edge->callee];
        uint32_t function = neighbour_of(search, node_frame(profile, edge->node)->function,
                                         node_frame(profile, callee->node)->function);
        if (function == NONE || (metric->edge_values[i] == 0 && calls->edge_values[i] == 0))
            continue;
        struct neighbour *neighbour = &search->found[function];
        /* A call from one nested routine to another lies within a call that is counted. */
        bool is_covered = callee->nested && profile->routines.items[edge->caller].nested;
        neighbour->cost += is_covered && metric != calls ? 0 : metric->edge_values[i];
        neighbour->calls = (isnan(neighbour->calls) ? 0 : neighbour->calls) + calls->edge_values[i];
        neighbour->inlined = false;
    }
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return a->cost != b->cost ? ORDER(b->cost, a->cost)
                              : strcmp(a->function->name, b->function->name);
}

struct neighbours neighbours_find(struct measure measure, const bool *members,
                                  enum direction direction)
{
    const struct profile *profile = measure.profile;
    size_t count = profile->functions.count;
    AUTO_FREE double *node_costs = node_totals(measure);
    AUTO_FREE uint32_t *depths = xcalloc(count, sizeof(uint32_t));
    AUTO_FREE struct neighbour *found = xcalloc(count, sizeof(struct neighbour));
    for (size_t i = 0; i < count; i++)
        found[i] = (struct neighbour){&profile->functions.items[i], 0, NAN, true};
    struct search search = {profile, members, direction, node_costs, depths, found};
    tree_walk(profile, &(struct tree_visitor){enter_node, leave_node, &search});
    add_edges(&search, measure.metric);

    bool is_bounded = profile_is_graph(profile) && measure.metric->kind != METRIC_CALLS;
    double bound = is_bounded ? functions_joint_cost(measure, members).total : INFINITY;
    struct neighbours neighbours = {0};
    for (size_t i = 0; i < count; i++) {
        found[i].cost = fmin(found[i].cost / profile->per, bound);
        found[i].calls /= profile->per;
        if (found[i].cost != 0 || found[i].calls > 0)
            VECTOR_PUSH(neighbours, found[i]);
    }
    VECTOR_SORT(neighbours, compare_neighbours);
    return neighbours;
}
