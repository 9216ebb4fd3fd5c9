/* Works from the callers down. Each routine gets contexts: the stacks above it, each with a share
 * of its cost. Contexts too small to see are given up, and so are calls that close a cycle. */
#include "load/unfold.h"

#include <math.h>
#include <stdlib.h>

#include "model/graph.h"

enum { RESOLUTION = 20000 }; /* a context has at least this part of the total, or is the only one */

struct context {
    uint32_t above; /* a context of the caller, as a node; NONE for a root */
    uint32_t site;  /* the call site within the caller; NONE once it is part of `above` */
    double weight;
};

struct contexts {
    struct context *items;
    size_t count, capacity;
    bool finished;
};

struct unfolding {
    struct profile *profile;
    struct graph graph;
    struct contexts *contexts; /* by routine */
    double smallest;
};

/* The stack `above`, continued by the frames of a graph's node. */
static uint32_t append_frames(struct profile *profile, uint32_t above, uint32_t node)
{
    if (node == NONE)
        return above;
    struct node own = profile->nodes.items[node];
    return profile_node(profile, append_frames(profile, above, own.parent), own.frame);
}

static void add_context(struct contexts *contexts, struct context context, double smallest)
{
    if (contexts->count == 1 && contexts->items[0].weight < smallest) {
        if (context.weight > contexts->items[0].weight)
            contexts->items[0] = context;
    } else if (contexts->count == 0 || context.weight >= smallest) {
        VECTOR_PUSH(*contexts, context);
    }
}

/* Gives each context its node, and turns the weights into shares. */
static void finish_contexts(struct unfolding *unfolding, struct contexts *contexts)
{
    if (contexts->count == 0)
        VECTOR_PUSH(*contexts, (struct context){NONE, NONE, 1});
    double kept = 0;
    for (size_t i = 0; i < contexts->count; i++)
        kept += contexts->items[i].weight;
    for (size_t i = 0; i < contexts->count; i++) {
        struct context *context = &contexts->items[i];
        *context =
            (struct context){append_frames(unfolding->profile, context->above, context->site), NONE,
                             kept > 0 ? context->weight / kept : 1};
    }
    contexts->finished = true;
}

/* Calls to one routine from the lines of one function count as one, so that they aren't lost. */
static void pass_to_callees(struct unfolding *unfolding, uint32_t routine)
{
    const struct graph *graph = &unfolding->graph;
    const struct profile *profile = unfolding->profile;
    AUTO_FREE_ITEMS VECTOR(struct graph_cost) calls = {0};
    CLEANUP(id_map_free) struct id_map call_ids = {0};
    for (uint32_t i = graph->first_edge[routine]; i < graph->first_edge[routine + 1]; i++) {
        uint32_t id = graph->edge_ids[i];
        const struct edge *edge = &profile->edges.items[id];
        uint32_t call = FIND_OR_PUSH(
            calls, &call_ids, id_pair(edge->callee, node_frame(profile, edge->node)->function),
            (struct graph_cost){edge->callee, id, 0, false});
        calls.items[call].value += graph->edges[id];
    }
    const struct contexts *own = &unfolding->contexts[routine];
    for (size_t i = 0; i < calls.count; i++) {
        struct contexts *callee = &unfolding->contexts[calls.items[i].routine];
        for (size_t k = 0; k < own->count && !callee->finished; k++)
            add_context(callee,
                        (struct context){own->items[k].above,
                                         profile->edges.items[calls.items[i].edge].node,
                                         own->items[k].weight * calls.items[i].value},
                        unfolding->smallest);
    }
}

/* Moves a share of each of a sample's values into a new sample. Whole numbers stay whole. */
static void split_off(struct profile *profile, uint32_t from, uint32_t node, double share)
{
    struct sample sample = profile->samples.items[from];
    sample.node = node;
    uint32_t to = profile_add_sample(profile, sample);
    for (size_t k = 0; k < profile->metrics.count; k++) {
        double *values = profile->metrics.items[k].values;
        values[to] = round(values[from] * share);
        values[from] -= values[to];
    }
}

static void place_sample(struct unfolding *unfolding, uint32_t id, bool is_large)
{
    struct profile *profile = unfolding->profile;
    struct sample sample = profile->samples.items[id];
    const struct contexts *contexts = &unfolding->contexts[sample.routine];
    /* Small samples go whole to one context each, spread evenly by the golden ratio. */
    double left = 1, position = fmod(id * 0.6180339887498949, 1);
    size_t at = 0;
    for (; at + 1 < contexts->count; at++) {
        const struct context *context = &contexts->items[at];
        if (is_large)
            split_off(profile, id, append_frames(profile, context->above, sample.node),
                      fmin(context->weight / left, 1));
        left -= context->weight;
        if (!is_large && left <= position)
            break;
    }
    uint32_t node = append_frames(profile, contexts->items[at].above, sample.node);
    profile->samples.items[id].node = node;
}

void profile_unfold(struct profile *profile, const struct metric *guide)
{
    if (!profile_is_graph(profile))
        return;
    struct measure measure = {profile,
                              guide->kind == METRIC_CALLS ? &profile->metrics.items[0] : guide};
    AUTO_FREE double *values = measure_values(measure, EVERY_PHASE);
    size_t count = profile->routines.count;
    struct unfolding unfolding = {profile, .contexts = xcalloc(count, sizeof(struct contexts)),
                                  .smallest = measure_total(measure, EVERY_PHASE) * profile->per /
                                              RESOLUTION};
    unfolding.graph = graph_of(profile, values, measure.metric->edge_values);
    AUTO_FREE uint32_t *order = graph_postorder(&unfolding.graph);
    for (size_t i = count; i-- > 0;) {
        finish_contexts(&unfolding, &unfolding.contexts[order[i]]);
        pass_to_callees(&unfolding, order[i]);
    }
    for (size_t i = 0, samples = profile->samples.count; i < samples; i++)
        place_sample(&unfolding, i, values[i] > unfolding.smallest);

    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].routine = NONE;
    for (size_t i = 0; i < count; i++)
        free(unfolding.contexts[i].items);
    free(unfolding.contexts);
    graph_free(&unfolding.graph);
    if (profile->edges.count > 0)
        profile_note(profile,
                     "The stacks are approximate: callgrind records calls, so a function's "
                     "cost is shared among its callers in proportion.");
    profile->routines.count = profile->edges.count = 0;
}
