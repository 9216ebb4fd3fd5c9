#include "analyze/functions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/graph.h"
#include "model/stack.h"

/* How many edges a table, and a single question, may visit in search of recursion. */
enum { TABLE_EFFORT = 20 * 1000 * 1000, ROW_EFFORT_MIN = 2000, JOINT_EFFORT = 5 * 1000 * 1000 };

/* A value for each node that has samples. Most have none, so the others take only a bit. */
struct self_values {
    struct node_group {
        uint64_t has_samples; /* a bit for each of 64 nodes */
        size_t first_value;
    } * groups;
    double *values;
};

/* Or NULL. */
static double *self_value(const struct self_values *self, uint32_t node)
{
    const struct node_group *group = &self->groups[node / 64];
    uint64_t bit = UINT64_C(1) << node % 64;
    return group->has_samples & bit
               ? &self->values[group->first_value +
                               __builtin_popcountll(group->has_samples & (bit - 1))]
               : NULL;
}

static struct self_values self_values_of(const struct profile *profile, const double *values)
{
    const struct sample *samples = profile->samples.items;
    size_t group_count = profile->nodes.count / 64 + 1, count = 0;
    struct self_values self = {.groups = xcalloc(group_count, sizeof(*self.groups))};
    for (size_t i = 0; i < profile->samples.count; i++)
        self.groups[samples[i].node / 64].has_samples |= UINT64_C(1) << samples[i].node % 64;
    for (size_t i = 0; i < group_count; i++) {
        self.groups[i].first_value = count;
        count += __builtin_popcountll(self.groups[i].has_samples);
    }
    self.values = xcalloc(count, sizeof(*self.values));
    for (size_t i = 0; i < profile->samples.count; i++)
        *self_value(&self, samples[i].node) += values[i];
    return self;
}

/* Smaller than a function_cost, so that more of them stay in the cache. */
struct function_sums {
    double self, total;
};

struct open_call {
    uint32_t function; /* or for a recursive call, one past the last */
    uint32_t sibling;
    double caller_sum; /* so far */
};

/* Walks the tree depth first. A function's total takes only its outermost call on a stack. */
static void add_stack_costs(const struct profile *profile, const double *values,
                            struct function_cost *costs)
{
    enum { AHEAD = 16 }; /* nodes mostly lie in the order of the walk */
    const struct node *nodes = profile->nodes.items;
    const size_t node_count = profile->nodes.count;
    const uint32_t recursive = profile->functions.count;
    const struct self_values self = self_values_of(profile, values);
    AUTO_FREE uint32_t *functions = frame_functions(profile);
    AUTO_FREE bool *is_open = xcalloc(recursive + 1, sizeof(bool));
    AUTO_FREE struct function_sums *sums = xcalloc(recursive + 1, sizeof(*sums));
    struct open_call *calls = NULL;
    size_t depth = 0, capacity = 0;
    double sum = 0;
    for (uint32_t next = profile_first_root(profile); next != NONE;) {
        if (depth == capacity)
            calls = xreallocarray(calls, capacity = 2 * capacity + 256, sizeof(*calls));
        struct node node = nodes[next];
        uint32_t function = functions[node.frame];
        if (node_count - next > 2 * (size_t)AHEAD) {
            __builtin_prefetch(&functions[nodes[next + 2 * AHEAD].frame]);
            uint32_t coming = functions[nodes[next + AHEAD].frame];
            __builtin_prefetch(&sums[coming]);
            __builtin_prefetch(&is_open[coming]);
        }
        __builtin_prefetch(&nodes[node.sibling == NONE ? next : node.sibling]);
        calls[depth++] =
            (struct open_call){is_open[function] ? recursive : function, node.sibling, sum};
        is_open[function] = true;
        const double *own = self_value(&self, next);
        sum = own ? *own : 0;
        if (own)
            sums[function].self += sum;
        for (next = node.first_child; next == NONE && depth > 0; next = calls[depth].sibling) {
            struct open_call call = calls[--depth];
            sums[call.function].total += sum;
            is_open[call.function] = false;
            sum += call.caller_sum;
        }
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        costs[i].self = sums[i].self;
        costs[i].total = sums[i].total;
    }
    free(calls);
    free(self.groups);
    free(self.values);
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

static void add_graph_costs(struct measure measure, const double *values,
                            struct function_cost *costs)
{
    const struct profile *profile = measure.profile;
    const double *edge_values = measure.metric->edge_values;
    CLEANUP(graph_free) struct graph graph = graph_of(profile, values, edge_values);
    AUTO_FREE struct subgraph *subgraphs = xcalloc(profile->functions.count, sizeof(*subgraphs));
    double whole = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        costs[node_frame(profile, sample->node)->function].self += values[i];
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
    if (profile_is_graph(profile) && measure.metric->kind != METRIC_CALLS)
        add_graph_costs(measure, values, costs);
    else
        add_stack_costs(profile, values, costs);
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
