#include "serve/go_profile.h"

#include <math.h>
#include <stdlib.h>

static const char *const heap_metrics[GO_HEAP_METRICS] = {"allocs", "bytes", "live-blocks", "live"};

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
    for (size_t i = 0; i < COUNT_OF(heap_metrics); i++) {
        const struct metric_type *type = metric_type_find(heap_metrics[i]);
        profile_metric(sum, type->go_name, type->unit);
    }
    return sum;
}

struct profile *go_profile_new_cpu(void)
{
    struct profile *sum = sum_new(PROFILE_CPU);
    profile_metric(sum, "samples", UNIT_COUNT);
    profile_metric(sum, "cpu", UNIT_NANOSECONDS);
    return sum;
}

uint32_t *go_profile_add_stacks(struct profile *sum, const struct profile *part)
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

static void add_column(double *sum, const uint32_t *nodes, const struct profile *part,
                       const char *name, double factor)
{
    const struct metric *metric = profile_find_metric(part, name);
    for (size_t i = 0; metric && i < part->samples.count; i++)
        sum[nodes[part->samples.items[i].node]] += factor * metric->values[i];
}

void go_profile_add_quality(struct profile *sum, const struct profile *part)
{
    for (size_t i = 0; i < part->sources.count && sum->kind == PROFILE_HEAP; i++)
        sum->period = fmax(sum->period, fmax(1, part->sources.items[i].sampling_gap));
    for (size_t i = 0; i < part->notes.count; i++)
        profile_note(sum, "%s", part->notes.items[i]);
    for (size_t i = 0; i < part->dropped.count; i++)
        profile_count_dropped(sum, part->dropped.items[i].reason, part->dropped.items[i].count);
}

double *go_profile_heap_values(const struct profile *sum, const uint32_t *nodes,
                               const struct profile *part, size_t metric)
{
    double *values = xcalloc(sum->nodes.count, sizeof(*values));
    add_column(values, nodes, part, heap_metrics[metric], 1);
    for (size_t node = 0; node < sum->nodes.count; node++)
        values[node] = round(values[node]);
    return values;
}

static double total_of(const struct profile *profile, const char *name)
{
    const struct metric *metric = profile ? profile_find_metric(profile, name) : NULL;
    return metric ? measure_total((struct measure){profile, metric}, EVERY_PHASE) : 0;
}

/* What the sum's stacks have gained between two peeks, by node. */
struct gains {
    double *samples, *time;
    double *all_samples; /* in the later peek */
};

static void gains_free(struct gains *gains)
{
    free(gains->samples);
    free(gains->time);
    free(gains->all_samples);
}

static struct gains find_gains(struct profile *sum, const struct profile *earlier,
                               const struct profile *later)
{
    AUTO_FREE uint32_t *after = go_profile_add_stacks(sum, later);
    AUTO_FREE uint32_t *before = earlier ? go_profile_add_stacks(sum, earlier) : NULL;
    size_t count = sum->nodes.count;
    struct gains gains = {xcalloc(count, sizeof(double)), xcalloc(count, sizeof(double)),
                          xcalloc(count, sizeof(double))};
    add_column(gains.all_samples, after, later, "samples", 1);
    add_column(gains.samples, after, later, "samples", 1);
    add_column(gains.time, after, later, "cpu", 1);
    if (earlier) {
        add_column(gains.samples, before, earlier, "samples", -1);
        add_column(gains.time, before, earlier, "cpu", -1);
    }
    return gains;
}

/* Samples differ in the time that they stand for, since the rate falls during a phase. And each
 * peek is scaled to the kernel's count, which moves the times of stacks that have no new sample. So
 * the new time goes to the stacks that have one, and to unsampled time, by what each has gained. */
void go_profile_add_cpu(struct profile *sum, const struct profile *earlier,
                        const struct profile *later)
{
    double time = total_of(later, "cpu") - total_of(earlier, "cpu"), weights = 0;
    if (time <= 0)
        return;
    CLEANUP(gains_free) struct gains gains = find_gains(sum, earlier, later);
    for (size_t node = 0; node < sum->nodes.count; node++) {
        gains.samples[node] = fmax(gains.samples[node], 0);
        bool has_run = gains.samples[node] > 0 || gains.all_samples[node] == 0;
        /* A new sample weighs at least a nanosecond. */
        gains.time[node] = has_run ? fmax(gains.time[node], gains.samples[node]) : 0;
        weights += gains.time[node];
    }
    for (size_t node = 0; node < sum->nodes.count && weights > 0; node++) {
        sum->metrics.items[CPU_SAMPLES].values[node] += gains.samples[node];
        sum->metrics.items[CPU_TIME].values[node] += round(gains.time[node] * time / weights);
    }
    sum->period = round(total_of(sum, "cpu") / fmax(total_of(sum, "samples"), 1));
    go_profile_add_quality(sum, later);
}
