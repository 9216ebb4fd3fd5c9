#include "report/profile_data.h"

#include <stdlib.h>

#include "analyze/headline.h"
#include "base/progress.h"
#include "model/amount.h"
#include "report/number_list.h"

static const char *const metric_kinds[] = {[METRIC_COUNTER] = "counter",
                                           [METRIC_LEVEL] = "level",
                                           [METRIC_PEAK] = "peak",
                                           [METRIC_CALLS] = "calls"};

static json_t *metric_data(const struct view *view, struct measure measure)
{
    const struct metric *metric = measure.metric;
    const struct metric_type *type = metric_type_find(metric->name);
    return json_pack("{ss ss ss ss sb sb}", "name", metric->name, "description",
                     type ? type->description : "", "unit", unit_name(metric->unit), "kind",
                     metric_kinds[metric->kind], "preferred", headline_has_metric(view, measure),
                     "listed", headline_is_listed(view, measure));
}

/* Samples that the page doesn't tell apart, such as those of two threads, become one row. */
struct row {
    uint32_t node, phase, sample;
    bool ends_group;
    uint64_t size;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return ORDER(a->node, b->node) ?: ORDER(a->phase, b->phase) ?: ORDER(a->size, b->size);
}

static json_t *column_data(const struct row *rows, size_t count, struct measure measure,
                           bool by_phase)
{
    struct number_list column = {0};
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += by_phase ? measure_phase_value(measure, rows[i].sample)
                        : measure.metric->values[rows[i].sample];
        if (rows[i].ends_group) {
            number_list_add(&column, sum);
            sum = 0;
        }
    }
    return number_list_finish(&column);
}

/* A counting sort by node, and then a sort of each node's few rows. */
static struct row *sort_rows(const struct profile *profile, const uint32_t *node_of,
                             size_t node_count)
{
    size_t count = profile->samples.count;
    const struct sample *samples = profile->samples.items;
    AUTO_FREE uint32_t *ends = xcalloc(node_count + 1, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        ends[node_of[samples[i].node] + 1]++;
    for (size_t node = 0; node < node_count; node++)
        ends[node + 1] += ends[node];
    struct row *rows = xcalloc(count, sizeof(*rows));
    for (size_t i = 0; i < count; i++) {
        uint32_t node = node_of[samples[i].node];
        rows[ends[node]++] = (struct row){node, profile->sources.items[samples[i].source].phase, i,
                                          .size = sample_size_class(profile, &samples[i])};
    }
    for (size_t first = 0; first < count; first = ends[rows[first].node])
        if (ends[rows[first].node] - first > 1)
            qsort(rows + first, ends[rows[first].node] - first, sizeof(*rows), compare_rows);
    for (size_t i = 0; i < count; i++)
        rows[i].ends_group = i + 1 == count || compare_rows(&rows[i], &rows[i + 1]) != 0;
    return rows;
}

static json_t *samples_data(const struct profile *profile, const uint32_t *node_of,
                            size_t node_count)
{
    if (!profile)
        return json_null();
    size_t count = profile->samples.count;
    AUTO_FREE struct row *rows = sort_rows(profile, node_of, node_count);
    struct number_list steps = {0}, phases = {0}, sizes = {0};
    for (size_t i = 0, previous = 0; i < count; i++) {
        if (!rows[i].ends_group)
            continue;
        number_list_add(&steps, (double)(rows[i].node - previous));
        number_list_add(&phases, rows[i].phase + 1);
        number_list_add(&sizes, (double)rows[i].size);
        previous = rows[i].node;
    }
    json_t *values = json_object(), *phase_values = json_object();
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct metric *metric = &profile->metrics.items[i];
        progress_update("gathering stacks", i, profile->metrics.count);
        if (metric->display != DISPLAY_NEVER)
            json_object_set_new(values, metric->name,
                                column_data(rows, count, (struct measure){profile, metric}, false));
        if (metric->display != DISPLAY_NEVER && (metric->phase_values || profile->per_work))
            json_object_set_new(phase_values, metric->name,
                                column_data(rows, count, (struct measure){profile, metric}, true));
    }
    return json_pack("{so so so sf so so}", "step", number_list_finish(&steps), "phase",
                     number_list_finish(&phases), "size", number_list_finish(&sizes), "per",
                     profile->per, "values", values, "phase_values", phase_values);
}

static json_t *stacks_data(const struct profile *const profiles[SIDE_COUNT],
                           struct name_list *names)
{
    CLEANUP(call_tree_free) struct call_tree tree;
    call_tree_build(&tree, profiles, names);
    struct number_list depths = {0}, ids = {0};
    for (size_t i = 0; i < tree.count; i++) {
        number_list_add(&depths, tree.nodes[i].depth);
        number_list_add(&ids, tree.nodes[i].name);
    }
    free(tree.nodes);
    tree.nodes = NULL;
    json_t *shape = json_pack("{so so}", "depth", number_list_finish(&depths), "name",
                              number_list_finish(&ids));
    return json_pack(
        "{so so so}", "tree", shape, "samples",
        samples_data(profiles[SIDE_NEW], tree.node_of[SIDE_NEW], tree.count), "baseline",
        samples_data(profiles[SIDE_BASELINE], tree.node_of[SIDE_BASELINE], tree.count));
}

/* The metric by which a graph is unfolded, and by which the baseline's profile is found. */
static struct measure leading_measure(const struct view *view, const struct profile *profile)
{
    for (size_t i = 0; i < profile->metrics.count; i++) {
        struct measure measure = {profile, &profile->metrics.items[i]};
        if (measure.metric->kind != METRIC_CALLS && headline_has_metric(view, measure))
            return measure;
    }
    return (struct measure){profile, profile->metrics.items};
}

json_t *profile_data(const struct report *report, const struct profile *profile,
                     struct name_list *names)
{
    struct measure leading = leading_measure(report->view, profile);
    struct measure before = {0};
    if (report->baseline)
        before = view_find(report->baseline, leading.metric->name);
    json_t *metrics = json_array();
    for (size_t i = 0; i < profile->metrics.count; i++) {
        struct measure measure = {profile, &profile->metrics.items[i]};
        if (measure.metric->display != DISPLAY_NEVER)
            json_array_append_new(metrics, metric_data(report->view, measure));
    }
    bool approximate = profile_is_graph(profile);
    view_unfold(report->view, leading);
    view_unfold(report->baseline, before);
    json_t *data = stacks_data((const struct profile *[]){profile, before.profile}, names);
    json_object_update_new(data, json_pack("{ss sb so}", "kind", profiler_name(profile->kind),
                                           "approximate", approximate, "metrics", metrics));
    return data;
}
