#include "load/overhead.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/graph.h"
#include "model/rewrite.h"

enum { HOOK_DEPTH_MAX = 4 };

static bool is_agents(const struct profile *profile, const struct frame *frame)
{
    return frame->module != NONE && strncmp(basename(profile->modules.items[frame->module].path),
                                            "libprofagent.so", 15) == 0;
}

/* A stack that is one frame of the agent's stands for CPU time that no sample saw, and is kept. */
static void keep_unless_hook(void *context, struct profile *profile, const struct frame *old,
                             struct frame_list *replacements)
{
    const struct id_map *lone_addresses = context;
    if (!is_agents(profile, old) || id_map_get(lone_addresses, old->address) != NONE)
        VECTOR_PUSH(*replacements, *old);
}

static void drop_hook_frames(struct profile *profile)
{
    CLEANUP(id_map_free) struct id_map lone_addresses = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t node = profile->samples.items[i].node;
        if (profile->nodes.items[node].parent == NONE &&
            is_agents(profile, node_frame(profile, node)))
            *id_map_slot(&lone_addresses, node_frame(profile, node)->address) = 0;
    }
    profile_rewrite(profile, keep_unless_hook, &lone_addresses);
}

/* Moves the hooks' self cost to the overhead, and takes it out of the calls above them. */
static void remove_hook_costs(struct profile *profile, struct metric *metric, const bool *hooks)
{
    CLEANUP(graph_free) struct graph graph = graph_of(profile, metric->values, metric->edge_values);
    AUTO_FREE_ITEMS struct subgraph subgraph = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t routine = profile->samples.items[i].routine;
        if (hooks[routine] && metric->values[i] != 0) {
            VECTOR_PUSH(subgraph, (struct graph_cost){routine, NONE, metric->values[i], true});
            metric->overhead += metric->values[i];
            metric->values[i] = 0;
        }
    }
    if (subgraph.count > 0 && metric->kind != METRIC_CALLS) {
        AUTO_FREE double *shares = graph_share_within(&graph, &subgraph);
        for (size_t i = 0; i < profile->edges.count; i++)
            metric->edge_values[i] =
                round(metric->edge_values[i] * (1 - shares[profile->edges.items[i].callee]));
    }
}

struct splice {
    struct profile *profile;
    const bool *hooks;
    struct graph graph; /* of the first metric, before any edge was added */
    double *incoming;   /* by metric, then routine: the sum of the calls to it */
};

/* Replaces a call to a hook, whose `values` are by metric, by calls to what the hook calls. */
static void splice_call(struct splice *splice, struct edge call, const double *values, int depth)
{
    struct profile *profile = splice->profile;
    uint32_t hook = call.callee;
    for (uint32_t i = splice->graph.first_edge[hook]; i < splice->graph.first_edge[hook + 1]; i++) {
        uint32_t onward = splice->graph.edge_ids[i];
        double parts[METRICS_MAX] = {0};
        for (size_t k = 0; k < profile->metrics.count; k++) {
            double whole = splice->incoming[k * profile->routines.count + hook];
            double share = whole > 0 ? values[k] / whole : 0;
            parts[k] = share * profile->metrics.items[k].edge_values[onward];
        }
        call.callee = profile->edges.items[onward].callee;
        if (!splice->hooks[call.callee]) {
            uint32_t added = profile_add_edge(profile, call);
            for (size_t k = 0; k < profile->metrics.count; k++)
                profile->metrics.items[k].edge_values[added] = round(parts[k]);
        } else if (depth < HOOK_DEPTH_MAX && parts[0] >= 1) {
            splice_call(splice, call, parts, depth + 1);
        }
    }
}

/* Calls of a hook to one routine, from all its call sites and files, become one. */
static void merge_onward_calls(struct profile *profile, const bool *hooks)
{
    CLEANUP(id_map_free) struct id_map merged = {0};
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        if (!hooks[edge->caller])
            continue;
        uint32_t *first = id_map_slot(&merged, id_pair(edge->caller, edge->callee));
        for (size_t k = 0; k < profile->metrics.count && *first != NONE; k++) {
            double *values = profile->metrics.items[k].edge_values;
            values[*first] += values[i];
            values[i] = 0;
        }
        *first = *first == NONE ? i : *first;
    }
}

static void splice_hooks(struct profile *profile, const bool *hooks)
{
    merge_onward_calls(profile, hooks);
    size_t count = profile->edges.count, routines = profile->routines.count;
    const struct metric *first = &profile->metrics.items[0];
    struct splice splice = {profile, hooks, graph_of(profile, first->values, first->edge_values),
                            xcalloc(profile->metrics.count * routines, sizeof(double))};
    for (size_t k = 0; k < profile->metrics.count; k++)
        for (size_t i = 0; i < count; i++)
            splice.incoming[k * routines + profile->edges.items[i].callee] +=
                profile->metrics.items[k].edge_values[i];
    for (size_t i = 0; i < count; i++) {
        struct edge call = profile->edges.items[i];
        if (hooks[call.caller] || !hooks[call.callee])
            continue;
        double values[METRICS_MAX] = {0};
        for (size_t k = 0; k < profile->metrics.count; k++)
            values[k] = profile->metrics.items[k].edge_values[i];
        splice_call(&splice, call, values, 0);
    }
    for (size_t i = 0; i < count; i++)
        if (hooks[profile->edges.items[i].caller] || hooks[profile->edges.items[i].callee])
            for (size_t k = 0; k < profile->metrics.count; k++)
                profile->metrics.items[k].edge_values[i] = 0;
    graph_free(&splice.graph);
    free(splice.incoming);
}

static void make_hooks_anonymous(void *context, struct profile *profile, const struct frame *old,
                                 struct frame_list *replacements)
{
    (void)context;
    struct frame frame = *old;
    if (is_agents(profile, old))
        frame =
            (struct frame){profile_function(profile, (struct function){.name = intern("[agent]")}),
                           .module = NONE};
    VECTOR_PUSH(*replacements, frame);
}

/* A hook has the name of the function that it wraps, so that function may have got the hook's file
 * and object. They are cleared, and then taken from the real function. */
static void anonymize_hooks(struct profile *profile)
{
    for (size_t i = 0; i < profile->routines.count; i++) {
        struct routine *routine = &profile->routines.items[i];
        const struct frame *frame = node_frame(profile, routine->node);
        struct function *function = &profile->functions.items[frame->function];
        routine->is_hook = is_agents(profile, frame);
        if (routine->is_hook)
            function->file = function->object = intern("");
    }
    profile_rewrite(profile, make_hooks_anonymous, NULL);
    for (size_t i = 0; i < profile->routines.count; i++) {
        const struct frame *frame = node_frame(profile, profile->routines.items[i].node);
        if (frame->module != NONE)
            profile_function(
                profile,
                (struct function){profile->functions.items[frame->function].name, frame->file,
                                  .object = profile->modules.items[frame->module].path});
    }
}

void overhead_hide_frames(struct profile *profile)
{
    if (profile_is_graph(profile))
        anonymize_hooks(profile);
    else if (profile->kind != PROFILE_HEAP)
        drop_hook_frames(profile);
}

void overhead_remove_hooks(struct profile *profile)
{
    AUTO_FREE bool *hooks = xcalloc(profile->routines.count, sizeof(bool));
    bool has_hooks = false;
    for (size_t i = 0; i < profile->routines.count; i++)
        has_hooks |= hooks[i] = profile->routines.items[i].is_hook;
    if (!has_hooks)
        return;
    for (size_t i = 0; i < profile->metrics.count; i++)
        remove_hook_costs(profile, &profile->metrics.items[i], hooks);
    splice_hooks(profile, hooks);
}
