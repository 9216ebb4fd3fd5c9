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
    struct neighbour *found; /* by function */
};

/* The function that a call makes a neighbour, or NONE. */
static uint32_t neighbour_of(const struct search *search, uint32_t caller, uint32_t callee)
{
    uint32_t inside = search->direction == CALLERS ? callee : caller;
    uint32_t outside = search->direction == CALLERS ? caller : callee;
    return search->members[inside] && !search->members[outside] ? outside : NONE;
}

static void add_stacks(struct search *search, struct measure measure)
{
    const struct profile *profile = search->profile;
    AUTO_FREE uint32_t *functions = id_array(profile->nodes.count);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        if (parent != NONE)
            functions[i] = neighbour_of(search, node_frame(profile, parent)->function,
                                        node_frame(profile, i)->function);
    }
    AUTO_FREE bool *recursive = tree_mark_recursive(profile, functions);
    AUTO_FREE double *costs = node_totals(measure);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        if (functions[i] != NONE && !recursive[i] && costs[i] != 0) {
            search->found[functions[i]].cost += costs[i];
            search->found[functions[i]].inlined &= node_frame(profile, i)->inlined;
        }
    }
}

/* A call from one nested routine to another lies within a call that is counted. */
static bool is_covered(const struct profile *profile, const struct edge *edge)
{
    return profile->routines.items[edge->caller].nested &&
           profile->routines.items[edge->callee].nested;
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
        neighbour->cost +=
            is_covered(profile, edge) && metric != calls ? 0 : metric->edge_values[i];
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
    AUTO_FREE struct neighbour *found = xcalloc(count, sizeof(struct neighbour));
    for (size_t i = 0; i < count; i++)
        found[i] = (struct neighbour){&profile->functions.items[i], 0, NAN, true};
    struct search search = {profile, members, direction, found};
    add_stacks(&search, measure);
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

static void add_call(struct call_costs *calls, struct id_map *ids, struct call_cost call)
{
    if (call.caller == call.callee || call.cost == 0)
        return;
    uint32_t *id = id_map_slot(ids, id_pair(call.caller, call.callee));
    if (*id >= calls->count) { /* NONE */
        *id = calls->count;
        VECTOR_PUSH(*calls, call);
    } else {
        calls->items[*id].cost += call.cost;
    }
}

/* Whether the call that leads to a node also lies further out on its stack. */
static bool is_repeated_call(const struct profile *profile, uint32_t node, struct call_cost call)
{
    const struct node *nodes = profile->nodes.items;
    for (node = nodes[node].parent; nodes[node].parent != NONE; node = nodes[node].parent)
        if (node_frame(profile, node)->function == call.callee &&
            node_frame(profile, nodes[node].parent)->function == call.caller)
            return true;
    return false;
}

struct call_costs call_costs_find(struct measure measure)
{
    const struct profile *profile = measure.profile;
    AUTO_FREE double *node_costs = node_totals(measure);
    struct call_costs calls = {0};
    struct id_map ids = {0};
    for (size_t node = 0; node < profile->nodes.count; node++) {
        uint32_t parent = profile->nodes.items[node].parent;
        if (parent == NONE)
            continue;
        struct call_cost call = {node_frame(profile, parent)->function,
                                 node_frame(profile, node)->function,
                                 node_costs[node] / profile->per};
        if (!is_repeated_call(profile, node, call))
            add_call(&calls, &ids, call);
    }
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        uint32_t callee = profile->routines.items[edge->callee].node;
        if (!is_covered(profile, edge))
            add_call(&calls, &ids,
                     (struct call_cost){node_frame(profile, edge->node)->function,
                                        node_frame(profile, callee)->function,
                                        measure.metric->edge_values[i] / profile->per});
    }
    id_map_free(&ids);
    return calls;
}
