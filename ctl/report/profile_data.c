#include "report/profile_data.h"

#include <stdlib.h>

#include "analyze/headline.h"
#include "base/progress.h"
#include "model/amount.h"
#include "write/table.h"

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
    uint64_t size;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return ORDER(a->node, b->node) ?: ORDER(a->phase, b->phase) ?: ORDER(a->size, b->size);
}

static bool ends_group(const struct row *rows, size_t count, size_t i)
{
    return i + 1 == count || compare_rows(&rows[i], &rows[i + 1]) != 0;
}

static json_t *column_data(const struct row *rows, size_t count, struct measure measure,
                           bool by_phase)
{
    json_t *column = json_array();
    json_auto_t *zero = json_integer(0);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += by_phase ? measure_phase_value(measure, rows[i].sample)
                        : measure.metric->values[rows[i].sample];
        if (!ends_group(rows, count, i))
            continue;
        json_array_append_new(column, sum == 0 ? json_incref(zero) : json_figure(sum));
        sum = 0;
    }
    return column;
}

static json_t *samples_data(const struct profile *profile, const uint32_t *node_of)
{
    if (!profile)
        return json_null();
    size_t count = profile->samples.count;
    AUTO_FREE struct row *rows = xcalloc(count, sizeof(*rows));
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        rows[i] = (struct row){node_of[sample->node], profile->sources.items[sample->source].phase,
                               i, sample->size};
    }
    qsort(rows, count, sizeof(*rows), compare_rows);

    json_t *steps = json_array(), *phases = json_array(), *sizes = json_array();
    for (size_t i = 0, previous = 0; i < count; i++) {
        if (!ends_group(rows, count, i))
            continue;
        json_array_append_new(steps, json_integer(rows[i].node - previous));
        json_array_append_new(phases, json_integer(rows[i].phase + 1));
        json_array_append_new(sizes, json_figure((double)rows[i].size));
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
    return json_pack("{so so so sf so so}", "step", steps, "phase", phases, "size", sizes, "per",
                     profile->per, "values", values, "phase_values", phase_values);
}

static json_t *stacks_data(const struct profile *const profiles[SIDE_COUNT],
                           struct name_list *names)
{
    CLEANUP(call_tree_free) struct call_tree tree;
    call_tree_build(&tree, profiles, names);
    json_t *depths = json_array(), *ids = json_array();
    for (size_t i = 0; i < tree.count; i++) {
        json_array_append_new(depths, json_integer(tree.nodes[i].depth));
        json_array_append_new(ids, json_integer(tree.nodes[i].name));
    }
    return json_pack("{s{so so} so so}", "tree", "depth", depths, "name", ids, "samples",
                     samples_data(profiles[SIDE_NEW], tree.node_of[SIDE_NEW]), "baseline",
                     samples_data(profiles[SIDE_BASELINE], tree.node_of[SIDE_BASELINE]));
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
