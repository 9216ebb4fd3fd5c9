#include "report/analysis_data.h"

#include <stdlib.h>

#include "analyze/diff.h"
#include "analyze/findings.h"
#include "analyze/neighbours.h"
#include "analyze/resident.h"
#include "base/progress.h"
#include "write/table.h"

struct context {
    const struct report *report;
    struct name_list *names;
    struct source_lines *lines;
};

static json_t *diff_data(struct measure before, struct measure after, struct name_list *names)
{
    CLEANUP(diff_free) struct diff diff = {0};
    if (diff_compute(before, after, ORDER_BY_SELF, &diff) != 0)
        return NULL;
    json_t *rows = json_array();
    for (const struct diff_row *row = diff.rows.items; row < diff.rows.items + diff.rows.count;
         row++)
        json_array_append_new(rows,
                              json_pack("[i o o s b]", name_list_id(names, row->function),
                                        json_figure(row->self.before), json_figure(row->self.after),
                                        row->cause, change_is_noise(row->self)));
    quality_describe_both(before, after, &diff.warnings);
    return json_pack("{so so sb so so so}", "before", json_figure(diff.total.before), "after",
                     json_figure(diff.total.after), "noise", change_is_noise(diff.total), "rows",
                     rows, "causes", sentences_data(&diff.findings), "notes",
                     sentences_data(&diff.warnings));
}

/* A graph's edges give better totals than the stacks that are made from them. */
static json_t *totals_data(struct measure measure, struct name_list *names)
{
    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    json_t *ids = json_array(), *totals = json_array(), *estimated = json_array();
    for (size_t i = 0; i < measure.profile->functions.count; i++) {
        if (costs[i].total == 0)
            continue;
        json_array_append_new(ids, json_integer(name_list_id(names, costs[i].function)));
        json_array_append_new(totals, json_figure(costs[i].total));
        if (costs[i].estimated)
            json_array_append(estimated, json_array_get(ids, json_array_size(ids) - 1));
    }
    return json_pack("{so so so ss*}", "name", ids, "total", totals, "estimated", estimated, "note",
                     json_array_size(estimated) ? ESTIMATED_TOTAL_NOTE : NULL);
}

static json_t *calls_data(struct measure measure, struct name_list *names)
{
    const struct function *functions = measure.profile->functions.items;
    struct call_costs calls = call_costs_find(measure);
    json_t *callers = json_array(), *callees = json_array(), *costs = json_array();
    for (size_t i = 0; i < calls.count; i++) {
        const struct call_cost *call = &calls.items[i];
        json_array_append_new(callers, json_integer(name_list_id(names, &functions[call->caller])));
        json_array_append_new(callees, json_integer(name_list_id(names, &functions[call->callee])));
        json_array_append_new(costs, json_figure(call->cost));
    }
    free(calls.items);
    return json_pack("{so so so}", "caller", callers, "callee", callees, "cost", costs);
}

static json_t *metric_data(const struct context *context, struct measure measure,
                           const struct view *baseline)
{
    struct name_list *names = context->names;
    const struct metric *metric = measure.metric;
    struct sentences notes = {0};
    quality_describe(measure, &notes);
    bool estimated = metric->error > 0 || measure.profile->kind == PROFILE_CPU;
    json_t *data = json_pack("{ss sb so}", "name", metric->name, "estimated", estimated, "notes",
                             sentences_data(&notes));
    if (profile_is_graph(measure.profile)) {
        json_object_set_new(data, "totals", totals_data(measure, names));
        json_object_set_new(data, "calls", calls_data(measure, names));
    }
    if (context->report->has_sources)
        json_object_set_new(data, "lines", line_costs_data(measure, context->lines, names));
    struct measure before = baseline ? view_find(baseline, metric->name) : (struct measure){0};
    if (before.metric &&
        json_object_set_new(data, "diff", diff_data(before, measure, names)) != 0) {
        json_decref(data);
        return NULL;
    }
    return data;
}

static json_t *metrics_data(const struct context *context, const struct view *view,
                            const struct view *baseline)
{
    json_auto_t *metrics = json_array();
    for (size_t i = 0; i < view->profiles.count; i++) {
        const struct profile *profile = view->profiles.items[i];
        for (size_t k = 0; k < profile->metrics.count; k++) {
            struct measure measure = {profile, &profile->metrics.items[k]};
            if (measure.metric->display != DISPLAY_NEVER && measure.metric->kind != METRIC_CALLS &&
                json_array_append_new(metrics, metric_data(context, measure, baseline)) != 0)
                return NULL;
        }
    }
    return json_incref(metrics);
}

static json_t *findings_data(struct findings findings, struct name_list *names)
{
    json_t *array = json_array();
    for (const struct finding *one = findings.items; one < findings.items + findings.count; one++)
        json_array_append_new(
            array,
            json_pack("{ss ss ss so? ss ss ss?}", "figure", one->figure, "topic", one->topic,
                      "opening", one->opening, "name",
                      one->function ? json_integer(name_list_id(names, one->function)) : NULL,
                      "closing", one->closing, "command", one->command, "metric", one->metric));
    free(findings.items);
    return array;
}

/* `baseline_phase` is the number of the baseline's phase that is compared, or 0 for all. */
static json_t *analysis_data(const struct context *context, const struct view *view,
                             const struct view *baseline, uint32_t baseline_phase,
                             const struct timelines *timelines)
{
    json_t *metrics = metrics_data(context, view, baseline);
    if (!metrics)
        return NULL;
    CLEANUP(usages_free) struct usages usages;
    usages_compute(view, timelines, &usages);
    for (size_t i = 0; view->recording && i < view->recording->phases.count; i++) {
        if (!view->selected_phases[i])
            continue;
        json_auto_t *split = resident_split(view, timelines, i);
        resident_describe(split, &usages.notes);
    }
    json_t *findings =
        findings_data(findings_find(view, baseline, timelines, &usages), context->names);
    return json_pack("{so so so so?}", "metrics", metrics, "findings", findings, "notes",
                     sentences_data(&usages.notes), "baseline_phase",
                     baseline ? json_integer(baseline_phase) : NULL);
}

/* The baseline's phase with the same label (the n-th, if the label repeats), or NONE. */
static uint32_t matching_phase(const struct view *view, uint32_t phase, const struct view *baseline)
{
    const struct recorded_phase *phases = view->recording->phases.items;
    size_t earlier = 0;
    for (size_t i = 0; i < phase; i++)
        earlier += view->selected_phases[i] && phases[i].label == phases[phase].label;
    for (size_t i = 0; baseline && baseline->recording && i < baseline->recording->phases.count;
         i++)
        if (baseline->selected_phases[i] &&
            baseline->recording->phases.items[i].label == phases[phase].label && earlier-- == 0)
            return i;
    return NONE;
}

static json_t *phase_data(const struct context *context, uint32_t phase,
                          const struct timelines *timelines)
{
    const struct report *report = context->report;
    uint32_t match =
        report->has_fixed_baseline ? NONE : matching_phase(report->view, phase, report->baseline);
    CLEANUP(view_cleanup) struct view *view = view_take_phase(report->view, phase);
    CLEANUP(view_cleanup)
    struct view *namesake = match == NONE ? NULL : view_take_phase(report->baseline, match);
    const struct view *baseline = report->has_fixed_baseline ? report->baseline : namesake;
    struct timelines own = {0};
    for (size_t i = 0; i < timelines->count; i++)
        if (timelines->items[i].part->phase == phase)
            VECTOR_PUSH(own, timelines->items[i]);
    json_t *data =
        view ? analysis_data(context, view, baseline, namesake ? match + 1 : 0, &own) : NULL;
    free(own.items);
    return data;
}

json_t *analyses_data(const struct report *report, const struct timelines *timelines,
                      struct name_list *names, struct source_lines *lines)
{
    const struct context context = {report, names, lines};
    const struct view *view = report->view;
    json_auto_t *all = json_object();
    if (json_object_set_new(all, "0",
                            analysis_data(&context, view, report->baseline, 0, timelines)))
        return NULL;
    size_t count = view->recording ? view->recording->phases.count : 0, selected = 0;
    for (size_t i = 0; i < count; i++)
        selected += view->selected_phases[i];
    for (size_t i = 0; i < count && selected > 1; i++) {
        progress_update("analyzing phases", i, count);
        if (view->selected_phases[i] && json_object_set_new(all, intern_format("%zu", i + 1),
                                                            phase_data(&context, i, timelines)))
            return NULL;
    }
    return json_incref(all);
}
