#include "serve/go_profile.h"

#include <math.h>
#include <stdlib.h>

static const struct {
    const char *theirs, *ours;
    enum unit unit;
} heap_metrics[] = {
    {"alloc_objects", "allocs", UNIT_COUNT},
    {"alloc_space", "bytes", UNIT_BYTES},
    {"inuse_objects", "live-blocks", UNIT_COUNT},
    {"inuse_space", "live", UNIT_BYTES},
};

enum { CPU_SAMPLES, CPU_TIME };

static struct profile *sum_new(enum profile_kind kind)
{
    struct profile *sum = profile_new(kind);
    VECTOR_PUSH(sum->sources, (struct source){.process = ""});
    return sum;
}

struct profile *go_profile_new_heap(void)
{
    struct profile *sum = sum_new(PROFILE_HEAP);
    for (size_t i = 0; i < COUNT_OF(heap_metrics); i++)
        profile_metric(sum, heap_metrics[i].theirs, heap_metrics[i].unit);
    return sum;
}

struct profile *go_profile_new_cpu(void)
{
    struct profile *sum = sum_new(PROFILE_CPU);
    profile_metric(sum, "samples", UNIT_COUNT);
    profile_metric(sum, "cpu", UNIT_NANOSECONDS);
    return sum;
}

/* Returns the sum's node for each of the part's. */
static uint32_t *copy_nodes(struct profile *sum, const struct profile *part)
{
    uint32_t *nodes = id_array(part->nodes.count);
    for (uint32_t i = 0; i < part->nodes.count; i++) {
        struct frame frame = *node_frame(part, i);
        frame.function = profile_function(sum, *node_function(part, i));
        if (frame.module != NONE)
            frame.module = profile_module(sum, part->modules.items[frame.module]);
        uint32_t parent = part->nodes.items[i].parent;
        nodes[i] =
            profile_node(sum, parent == NONE ? NONE : nodes[parent], profile_frame(sum, frame));
        if (nodes[i] == sum->samples.count)
            profile_add_sample(sum, (struct sample){.node = nodes[i], .routine = NONE});
    }
    return nodes;
}

static void add_column(struct metric *sum, const uint32_t *nodes, const struct profile *part,
                       const char *name, double factor)
{
    const struct metric *metric = profile_find_metric(part, name);
    for (size_t i = 0; metric && i < part->samples.count; i++)
        sum->values[nodes[part->samples.items[i].node]] += factor * metric->values[i];
}

static void copy_quality(struct profile *sum, const struct profile *part)
{
    for (size_t i = 0; i < part->notes.count; i++)
        profile_note(sum, "%s", part->notes.items[i]);
    for (size_t i = 0; i < part->dropped.count; i++)
        profile_count_dropped(sum, part->dropped.items[i].reason, part->dropped.items[i].count);
}

void go_profile_add_heap(struct profile *sum, const struct profile *part)
{
    AUTO_FREE uint32_t *nodes = copy_nodes(sum, part);
    for (size_t i = 0; i < COUNT_OF(heap_metrics); i++)
        add_column(&sum->metrics.items[i], nodes, part, heap_metrics[i].ours, 1);
    for (size_t i = 0; i < part->sources.count; i++)
        sum->period = fmax(sum->period, fmax(1, part->sources.items[i].sampling_gap));
    copy_quality(sum, part);
}

static double total_of(const struct profile *profile, const char *name)
{
    const struct metric *metric = profile ? profile_find_metric(profile, name) : NULL;
    return metric ? measure_total((struct measure){profile, metric}, EVERY_PHASE) : 0;
}

static void add_samples(struct profile *sum, const struct profile *part, double sign, double period)
{
    AUTO_FREE uint32_t *nodes = copy_nodes(sum, part);
    add_column(&sum->metrics.items[CPU_SAMPLES], nodes, part, "samples", sign);
    add_column(&sum->metrics.items[CPU_TIME], nodes, part, "samples", sign * period);
}

/* Each peek has its own measured period, so their times can't be subtracted stack by stack. */
void go_profile_add_cpu(struct profile *sum, const struct profile *earlier,
                        const struct profile *later)
{
    double samples = total_of(later, "samples") - total_of(earlier, "samples");
    double time = total_of(later, "cpu") - total_of(earlier, "cpu");
    if (samples <= 0 || time <= 0)
        return;
    double period = round(time / samples);
    add_samples(sum, later, 1, period);
    if (earlier)
        add_samples(sum, earlier, -1, period);
    sum->period = round(total_of(sum, "cpu") / total_of(sum, "samples"));
    copy_quality(sum, later);
}
