#include "model/graph.h"

#include <math.h>
#include <stdlib.h>

enum { FULL_EFFORT = 50 * 1000 * 1000 };

struct graph graph_of(const struct profile *profile, const double *sample_values,
                      const double *edge_values)
{
    size_t count = profile->routines.count;
    struct graph graph = {
        profile,
        sample_values,
        edge_values,
        .first_edge = xcalloc(count + 2, sizeof(uint32_t)),
        .edge_ids = xcalloc(profile->edges.count, sizeof(uint32_t)),
        .inclusive = xcalloc(count, sizeof(double)),
        .waiting = xcalloc(count, sizeof(double)),
        .matched = xcalloc(count, sizeof(double)),
        .guessed = xcalloc(count, sizeof(bool)),
        .edge_matched = xcalloc(profile->edges.count, sizeof(bool)),
    };
    for (size_t i = 0; i < profile->samples.count; i++)
        graph.inclusive[profile->samples.items[i].routine] += sample_values[i];
    const struct edge *edges = profile->edges.items;
    for (size_t i = 0; i < profile->edges.count; i++) {
        if (edges[i].caller != edges[i].callee && edge_values[i] > 0) {
            graph.inclusive[edges[i].caller] += edge_values[i];
            graph.first_edge[edges[i].caller + 2]++;
        }
    }
    for (size_t i = 2; i < count + 2; i++)
        graph.first_edge[i] += graph.first_edge[i - 1];
    for (size_t i = 0; i < profile->edges.count; i++)
        if (edges[i].caller != edges[i].callee && edge_values[i] > 0)
            graph.edge_ids[graph.first_edge[edges[i].caller + 1]++] = i;
    return graph;
}

void graph_free(struct graph *graph)
{
    free(graph->first_edge);
    free(graph->edge_ids);
    free(graph->inclusive);
    free(graph->waiting);
    free(graph->matched);
    free(graph->guessed);
    free(graph->edge_matched);
}

uint32_t *graph_postorder(const struct graph *graph)
{
    size_t count = graph->profile->routines.count, done = 0;
    uint32_t *order = id_array(count);
    AUTO_FREE uint32_t *path = id_array(count), *next_edge = id_array(count);
    AUTO_FREE bool *called = xcalloc(count, sizeof(*called));
    for (size_t i = 0; i < graph->first_edge[count]; i++)
        called[graph->profile->edges.items[graph->edge_ids[i]].callee] = true;
    /* From the roots first, so that a cycle is cut where it leads back towards them. */
    for (size_t turn = 0; turn < 2 * count; turn++) {
        uint32_t root = turn < count ? turn : turn - count;
        if (next_edge[root] != NONE || (turn < count && called[root]))
            continue;
        next_edge[root] = graph->first_edge[root];
        path[0] = root;
        for (size_t depth = 1; depth > 0;) {
            uint32_t at = path[depth - 1];
            if (next_edge[at] == graph->first_edge[at + 1]) {
                order[done++] = path[--depth];
                continue;
            }
            uint32_t callee = graph->profile->edges.items[graph->edge_ids[next_edge[at]++]].callee;
            if (next_edge[callee] == NONE) {
                next_edge[callee] = graph->first_edge[callee];
                path[depth++] = callee;
            }
        }
    }
    return order;
}

void graph_subgraph(const struct graph *graph, const bool *nodes, struct subgraph *subgraph)
{
    const struct profile *profile = graph->profile;
    const struct routine *routines = profile->routines.items;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (nodes[sample->node] && graph->samples[i] != 0)
            VECTOR_PUSH(*subgraph, (struct graph_cost){sample->routine, NONE, graph->samples[i],
                                                       nodes[routines[sample->routine].node]});
    }
    for (size_t i = 0; i < graph->first_edge[profile->routines.count]; i++) {
        uint32_t id = graph->edge_ids[i];
        const struct edge *edge = &profile->edges.items[id];
        if (nodes[edge->node])
            VECTOR_PUSH(*subgraph, (struct graph_cost){edge->caller, id, graph->edges[id],
                                                       nodes[routines[edge->caller].node]});
    }
}

static void mark(struct graph *graph, const struct graph_cost *cost)
{
    graph->matched[cost->routine] += cost->value;
    if (cost->edge != NONE)
        graph->edge_matched[cost->edge] = true;
}

static void unmark_all(struct graph *graph, const struct subgraph *subgraph)
{
    for (size_t i = 0; i < subgraph->count; i++) {
        graph->matched[subgraph->items[i].routine] = 0;
        if (subgraph->items[i].edge != NONE)
            graph->edge_matched[subgraph->items[i].edge] = false;
    }
}

/* The cost of a subgraph's calls, followed down the edges to find how much re-enters it. */
struct flow {
    VECTOR(uint32_t) queue;
    uint32_t origin; /* a routine that it cannot reach, or NONE */
    double negligible;
    double returned;
    double returned_by_guess; /* through routines that others call too */
    double *arrived;          /* by routine, or NULL */
};

static void send(struct graph *graph, struct flow *flow, uint32_t edge, double amount, bool guessed)
{
    uint32_t callee = graph->profile->edges.items[edge].callee;
    if (amount <= flow->negligible || callee == flow->origin)
        return;
    if (graph->waiting[callee] == 0)
        VECTOR_PUSH(flow->queue, callee);
    graph->waiting[callee] += amount;
    graph->guessed[callee] |= guessed;
}

static void follow(struct graph *graph, struct flow *flow, size_t effort)
{
    size_t visited = 0;
    for (size_t next = 0; next < flow->queue.count; next++) {
        uint32_t at = flow->queue.items[next];
        double amount = graph->waiting[at];
        bool guessed = graph->guessed[at];
        graph->waiting[at] = 0;
        graph->guessed[at] = false;
        if (graph->inclusive[at] <= 0)
            continue;
        double share = amount / graph->inclusive[at];
        flow->returned += share * graph->matched[at];
        if (flow->arrived)
            flow->arrived[at] += share;
        bool all_returns = graph->matched[at] >= graph->inclusive[at];
        guessed |= !all_returns && fabs(share - 1) > 1e-9;
        flow->returned_by_guess += guessed ? share * graph->matched[at] : 0;
        for (uint32_t i = graph->first_edge[at];
             i < graph->first_edge[at + 1] && !all_returns && visited < effort; i++, visited++)
            if (!graph->edge_matched[graph->edge_ids[i]])
                send(graph, flow, graph->edge_ids[i], share * graph->edges[graph->edge_ids[i]],
                     guessed);
    }
    flow->queue.count = 0;
}

/* The outer call of a nested routine is in the subgraph too, and covers it. */
static bool is_covered(const struct graph *graph, const struct graph_cost *cost)
{
    return cost->whole_routine && graph->profile->routines.items[cost->routine].nested;
}

/* A whole routine's calls cannot lead back to that routine itself, but only to its nested routine.
 */
static uint32_t origin_of(const struct graph *graph, const struct graph_cost *cost)
{
    return cost->whole_routine && !graph->profile->hides_recursion ? cost->routine : NONE;
}

/* Follows the calls of each origin in turn. A subgraph's calls are listed routine by routine. */
static void follow_calls(struct graph *graph, const struct subgraph *subgraph, struct flow *flow,
                         size_t effort)
{
    for (size_t i = 0; i < subgraph->count; i++) {
        const struct graph_cost *cost = &subgraph->items[i];
        if (cost->edge == NONE || is_covered(graph, cost))
            continue;
        if (origin_of(graph, cost) != flow->origin)
            follow(graph, flow, effort);
        flow->origin = origin_of(graph, cost);
        uint32_t callee = graph->profile->edges.items[cost->edge].callee;
        if (graph->matched[callee] > 0 && graph->matched[callee] >= graph->inclusive[callee])
            flow->returned += cost->value;
        else
            send(graph, flow, cost->edge, cost->value, false);
    }
    follow(graph, flow, effort);
}

double graph_inclusive(struct graph *graph, const struct subgraph *subgraph, size_t effort,
                       bool *estimated)
{
    double sum = 0;
    size_t origins = 1;
    uint32_t only_origin = NONE;
    for (size_t i = 0, marked = 0; i < subgraph->count; i++) {
        const struct graph_cost *cost = &subgraph->items[i];
        if (is_covered(graph, cost))
            continue;
        uint32_t origin = origin_of(graph, cost);
        origins += origin != NONE && graph->matched[origin] == 0;
        only_origin = marked++ == 0 || origin == only_origin ? origin : NONE;
        mark(graph, cost);
        sum += cost->value;
    }
    struct flow flow = {.origin = NONE, .negligible = fabs(sum) / (double)effort / 10};
    if (only_origin == NONE)
        follow_calls(graph, subgraph, &flow, effort / origins + 1);
    free(flow.queue.items);
    unmark_all(graph, subgraph);
    *estimated = flow.returned_by_guess >= 0.5;
    return round(sum - flow.returned);
}

double *graph_share_under(struct graph *graph, const struct subgraph *subgraph)
{
    size_t count = graph->profile->routines.count;
    struct flow flow = {
        .origin = NONE, .negligible = 1e-3, .arrived = xcalloc(count, sizeof(double))};
    for (size_t i = 0; i < subgraph->count; i++) {
        mark(graph, &subgraph->items[i]);
        if (subgraph->items[i].edge != NONE)
            send(graph, &flow, subgraph->items[i].edge, subgraph->items[i].value, false);
    }
    follow(graph, &flow, FULL_EFFORT);
    free(flow.queue.items);
    unmark_all(graph, subgraph);
    for (size_t i = 0; i < count; i++)
        flow.arrived[i] = fmin(flow.arrived[i], 1);
    return flow.arrived;
}

double *graph_share_within(struct graph *graph, const struct subgraph *subgraph)
{
    size_t count = graph->profile->routines.count;
    double *shares = xcalloc(count, sizeof(*shares));
    AUTO_FREE uint32_t *order = graph_postorder(graph);
    for (size_t i = 0; i < subgraph->count; i++)
        mark(graph, &subgraph->items[i]);
    /* One round settles a graph with no cycles. */
    double change = 1;
    for (size_t visited = 0; change > 1e-9 && visited < FULL_EFFORT;) {
        change = 0;
        for (size_t k = 0; k < count; k++, visited++) {
            uint32_t at = order[k];
            double within = graph->matched[at];
            for (uint32_t i = graph->first_edge[at]; i < graph->first_edge[at + 1];
                 i++, visited++) {
                uint32_t edge = graph->edge_ids[i];
                if (!graph->edge_matched[edge])
                    within += graph->edges[edge] * shares[graph->profile->edges.items[edge].callee];
            }
            double share = graph->inclusive[at] > 0 ? fmin(within / graph->inclusive[at], 1) : 0;
            change = fmax(change, fabs(share - shares[at]));
            shares[at] = share;
        }
    }
    unmark_all(graph, subgraph);
    return shares;
}
