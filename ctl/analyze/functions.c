#include "analyze/functions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/graph.h"
#include "model/stack.h"

/* How many edges a table, and a single question, may visit in search of recursion. */
enum { TABLE_EFFORT = 20 * 1000 * 1000, ROW_EFFORT_MIN = 2000, JOINT_EFFORT = 5 * 1000 * 1000 };

static void add_stack_totals(const struct profile *profile, const double *values,
                             struct function_cost *costs)
{
    AUTO_FREE bool *recursive = tree_mark_recursive(profile, NULL);
    AUTO_FREE double *node_values = tree_self_values(profile, values);
    tree_accumulate(profile, node_values);
    AUTO_FREE uint32_t *functions = frame_functions(profile);
    AUTO_FREE double *totals = xcalloc(profile->functions.count, sizeof(*totals));
    for (size_t i = 0; i < profile->nodes.count; i++)
        totals[functions[profile->nodes.items[i].frame]] += recursive[i] ? 0 : node_values[i];
    for (size_t i = 0; i < profile->functions.count; i++)
        costs[i].total = totals[i];
}

/* Adds a cost to the subgraph of each function on a stack, once. */
static void add_to_functions(const struct profile *profile, uint32_t innermost,
                             struct graph_cost cost, struct subgraph *subgraphs)
{
    uint32_t own = node_frame(profile, profile->routines.items[cost.routine].node)->function;
    for (uint32_t node = innermost; node != NONE; node = profile->nodes.items[node].parent) {
        uint32_t function = node_frame(profile, node)->function, inner = innermost;
        while (node_frame(profile, inner)->function != function)
            inner = profile->nodes.items[inner].parent;
        if (inner != node)
            continue;
        struct subgraph *subgraph = &subgraphs[function];
        size_t last = subgraph->count - 1;
        cost.whole_routine = function == own;
        if (subgraph->count > 0 && subgraph->items[last].edge == NONE && cost.edge == NONE &&
            subgraph->items[last].routine == cost.routine)
            subgraph->items[last].value += cost.value;
        else
            VECTOR_PUSH(*subgraph, cost);
    }
}

static void add_graph_totals(struct measure measure, const double *values,
                             struct function_cost *costs)
{
    const struct profile *profile = measure.profile;
    const double *edge_values = measure.metric->edge_values;
    CLEANUP(graph_free) struct graph graph = graph_of(profile, values, edge_values);
    AUTO_FREE struct subgraph *subgraphs = xcalloc(profile->functions.count, sizeof(*subgraphs));
    double whole = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        whole += values[i];
        if (values[i] != 0)
            add_to_functions(profile, sample->node,
                             (struct graph_cost){sample->routine, NONE, values[i], false},
                             subgraphs);
    }
    for (size_t i = 0; i < graph.first_edge[profile->routines.count]; i++) {
        uint32_t id = graph.edge_ids[i];
        const struct edge *edge = &profile->edges.items[id];
        add_to_functions(profile, edge->node,
                         (struct graph_cost){edge->caller, id, edge_values[id], false}, subgraphs);
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        size_t effort = ROW_EFFORT_MIN + TABLE_EFFORT / profile->functions.count;
        double total = graph_inclusive(&graph, &subgraphs[i], effort, &costs[i].estimated);
        costs[i].total = fmax(fmin(total, whole), costs[i].self);
        free(subgraphs[i].items);
    }
}

struct function_cost *function_costs(struct measure measure, uint32_t phase)
{
    const struct profile *profile = measure.profile;
    struct function_cost *costs = xcalloc(profile->functions.count, sizeof(*costs));
    AUTO_FREE double *of_phase = phase == EVERY_PHASE ? NULL : measure_values(measure, phase);
    const double *values = of_phase ? of_phase : measure.metric->values;
    for (size_t i = 0; i < profile->samples.count; i++)
        costs[node_frame(profile, profile->samples.items[i].node)->function].self += values[i];
    if (profile_is_graph(profile) && measure.metric->kind != METRIC_CALLS)
        add_graph_totals(measure, values, costs);
    else
        add_stack_totals(profile, values, costs);
    for (size_t i = 0; i < profile->functions.count; i++) {
        costs[i].function = &profile->functions.items[i];
        costs[i].self /= profile->per;
        costs[i].total /= profile->per;
    }
    return costs;
}

static int compare_costs(const void *left, const void *right, void *context)
{
    const struct function_cost *a = left, *b = right;
    bool by_self = *(enum cost_order *)context == ORDER_BY_SELF;
    double order = by_self ? fabs(b->self) - fabs(a->self) : 0;
    order = order ?: fabs(b->total) - fabs(a->total);
    order = order ?: fabs(b->self) - fabs(a->self);
    return ORDER(order, 0) ?: strcmp(a->function->name, b->function->name);
}

size_t function_costs_sort(struct function_cost *costs, size_t count, enum cost_order order)
{
    qsort_r(costs, count, sizeof(*costs), compare_costs, &order);
    while (count > 0 && costs[count - 1].self == 0 && costs[count - 1].total == 0)
        count--;
    return count;
}

struct function_cost functions_joint_cost(struct measure measure, const bool *functions)
{
    const struct profile *profile = measure.profile;
    const double *values = measure.metric->values;
    AUTO_FREE bool *under = tree_mark_under(profile, functions);
    struct function_cost cost = {0};
    double whole = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t node = profile->samples.items[i].node;
        cost.self += functions[node_frame(profile, node)->function] ? values[i] : 0;
        cost.total += under[node] ? values[i] : 0;
        whole += values[i];
    }
    if (profile_is_graph(profile) && measure.metric->kind != METRIC_CALLS) {
        AUTO_FREE_ITEMS struct subgraph subgraph = {0};
        CLEANUP(graph_free)
        struct graph graph = graph_of(profile, values, measure.metric->edge_values);
        graph_subgraph(&graph, under, &subgraph);
        double total = graph_inclusive(&graph, &subgraph, JOINT_EFFORT, &cost.estimated);
        cost.total = fmax(fmin(total, whole), cost.total);
    }
    cost.self /= profile->per;
    cost.total /= profile->per;
    return cost;
}

double *node_totals(struct measure measure)
{
    const struct profile *profile = measure.profile;
    double *totals = tree_self_values(profile, measure.metric->values);
    for (size_t i = 0; i < profile->edges.count && measure.metric->kind != METRIC_CALLS; i++) {
        const struct edge *edge = &profile->edges.items[i];
        if (edge->caller != edge->callee)
            totals[edge->node] += measure.metric->edge_values[i];
    }
    tree_accumulate(profile, totals);
    return totals;
}

bool functions_occur(const struct profile *profile, const bool *functions)
{
    AUTO_FREE bool *under = tree_mark_under(profile, functions);
    for (size_t i = 0; i < profile->samples.count; i++)
        if (under[profile->samples.items[i].node])
            return true;
    for (size_t i = 0; i < profile->edges.count; i++)
        if (under[profile->edges.items[i].node])
            return true;
    return false;
}

struct function_cost *member_costs(struct measure measure, const bool *functions, size_t *count)
{
    struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    size_t members = 0;
    for (size_t i = 0; i < measure.profile->functions.count; i++)
        if (functions[i])
            costs[members++] = costs[i];
    *count = function_costs_sort(costs, members, ORDER_BY_TOTAL);
    return costs;
}
