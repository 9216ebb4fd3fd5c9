#include "serve/go_profile.h"

#include <math.h>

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

static void add_samples(struct profile *sum, const struct profile *part, double sign, double period)
{
    AUTO_FREE uint32_t *nodes = go_profile_add_stacks(sum, part);
    add_column(sum->metrics.items[CPU_SAMPLES].values, nodes, part, "samples", sign);
    add_column(sum->metrics.items[CPU_TIME].values, nodes, part, "samples", sign * period);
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
    go_profile_add_quality(sum, later);
}
