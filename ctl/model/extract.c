#include "model/extract.h"

#include <stdlib.h>

/* The arrays map a position in the whole to one in the copy plus 1, or to 0 until it is copied.
 * Fresh pages are zero already, so a small copy of a large profile touches few of them. */
struct extraction {
    const struct profile *whole;
    struct profile *copy;
    uint32_t *sources, *frames, *nodes, *routines;
    uint32_t first_source, last_source;
    uint32_t metrics[METRICS_MAX]; /* by the copy's metric: its position in the whole */
    VECTOR(uint32_t) path;
};

static uint32_t copy_frame(struct extraction *extraction, uint32_t id)
{
    if (!extraction->frames[id]) {
        const struct profile *whole = extraction->whole;
        struct frame frame = whole->frames.items[id];
        if (frame.function != NONE)
            frame.function =
                profile_function(extraction->copy, whole->functions.items[frame.function]);
        if (frame.module != NONE)
            frame.module = profile_module(extraction->copy, whole->modules.items[frame.module]);
        extraction->frames[id] = profile_frame(extraction->copy, frame) + 1;
    }
    return extraction->frames[id] - 1;
}

static uint32_t copy_node(struct extraction *extraction, uint32_t id)
{
    const struct node *nodes = extraction->whole->nodes.items;
    for (; id != NONE && !extraction->nodes[id]; id = nodes[id].parent)
        VECTOR_PUSH(extraction->path, id);
    uint32_t copied = id == NONE ? NONE : extraction->nodes[id] - 1;
    while (extraction->path.count > 0) {
        id = extraction->path.items[--extraction->path.count];
        copied = profile_node(extraction->copy, copied, copy_frame(extraction, nodes[id].frame));
        extraction->nodes[id] = copied + 1;
    }
    return copied;
}

static uint32_t copy_routine(struct extraction *extraction, uint32_t id)
{
    if (id != NONE && !extraction->routines[id]) {
        struct routine routine = extraction->whole->routines.items[id];
        routine.node = copy_node(extraction, routine.node);
        VECTOR_PUSH(extraction->copy->routines, routine);
        extraction->routines[id] = extraction->copy->routines.count;
    }
    return id == NONE ? NONE : extraction->routines[id] - 1;
}

static void copy_sources_and_metrics(struct extraction *extraction, const bool *chosen)
{
    const struct profile *whole = extraction->whole;
    struct profile *copy = extraction->copy;
    uint64_t present = 0;
    for (size_t i = 0; i < whole->sources.count; i++) {
        if (!chosen[i])
            continue;
        extraction->first_source = copy->sources.count ? extraction->first_source : i;
        extraction->last_source = i;
        VECTOR_PUSH(copy->sources, whole->sources.items[i]);
        extraction->sources[i] = copy->sources.count;
        present |= whole->sources.items[i].metrics;
    }
    for (size_t i = 0; i < whole->metrics.count; i++) {
        const struct metric *metric = &whole->metrics.items[i];
        if (!(present >> i & 1))
            continue;
        uint32_t id = profile_metric(copy, metric->name, metric->unit);
        extraction->metrics[id] = i;
        copy->metrics.items[id].kind = metric->kind;
        copy->metrics.items[id].display = metric->display;
    }
}

static void copy_sample(struct extraction *extraction, size_t id)
{
    struct sample sample = extraction->whole->samples.items[id];
    sample.source = extraction->sources[sample.source] - 1;
    sample.routine = copy_routine(extraction, sample.routine);
    sample.node = copy_node(extraction, sample.node);
    uint32_t added = profile_add_sample(extraction->copy, sample);
    for (size_t k = 0; k < extraction->copy->metrics.count; k++)
        extraction->copy->metrics.items[k].values[added] =
            extraction->whole->metrics.items[extraction->metrics[k]].values[id];
}

static void copy_edge(struct extraction *extraction, size_t id)
{
    struct edge edge = extraction->whole->edges.items[id];
    edge.source = extraction->sources[edge.source] - 1;
    edge.caller = copy_routine(extraction, edge.caller);
    edge.callee = copy_routine(extraction, edge.callee);
    edge.node = copy_node(extraction, edge.node);
    uint32_t added = profile_add_edge(extraction->copy, edge);
    for (size_t k = 0; k < extraction->copy->metrics.count; k++)
        extraction->copy->metrics.items[k].edge_values[added] =
            extraction->whole->metrics.items[extraction->metrics[k]].edge_values[id];
}

struct profile *profile_extract(const struct profile *whole, const bool *sources,
                                thread_predicate *wants_thread, void *context)
{
    AUTO_FREE uint32_t *source_ids = xcalloc(whole->sources.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *frames = xcalloc(whole->frames.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *nodes = xcalloc(whole->nodes.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *routines = xcalloc(whole->routines.count, sizeof(uint32_t));
    struct profile *copy = profile_new(whole->kind);
    struct extraction extraction = {whole, copy, source_ids, frames, nodes, .routines = routines};
    copy->drop_frames = whole->drop_frames;
    copy->keep_frames = whole->keep_frames;
    copy->hides_recursion = whole->hides_recursion;
    copy->caches = whole->caches;
    for (size_t i = 0; i < whole->notes.count; i++)
        profile_note(copy, "%s", whole->notes.items[i]);
    copy_sources_and_metrics(&extraction, sources);

    /* Only the range from the first chosen source to the last is looked at. */
    int64_t before = whole->interleaved ? -1 : (int64_t)extraction.first_source - 1;
    uint32_t last = whole->interleaved ? NONE : extraction.last_source;
    const struct sample *samples = whole->samples.items;
    for (size_t i = VECTOR_UPPER_BOUND(whole->samples, source, before);
         i < whole->samples.count && samples[i].source <= last; i++)
        if (sources[samples[i].source] &&
            wants_thread(context, samples[i].source, samples[i].thread))
            copy_sample(&extraction, i);
    const struct edge *edges = whole->edges.items;
    for (size_t i = VECTOR_UPPER_BOUND(whole->edges, source, before);
         i < whole->edges.count && edges[i].source <= last; i++)
        if (sources[edges[i].source] && wants_thread(context, edges[i].source, edges[i].thread))
            copy_edge(&extraction, i);
    free(extraction.path.items);
    return copy;
}
