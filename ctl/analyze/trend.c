#include "analyze/trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/headline.h"
#include "analyze/noise.h"
#include "analyze/quality.h"
#include "base/progress.h"
#include "load/incomplete.h"
#include "load/work.h"
#include "model/amount.h"

static const double NEGLIGIBLE_SHARE = 0.001;

struct loader {
    struct history *history;
    size_t run, run_count;
    double first_work;        /* of the first run that has an amount */
    struct id_map series_ids; /* by the interned pair of metric and phase */
};

static struct series *find_series(struct loader *loader, const char *phase, struct measure measure)
{
    const char *metric = measure.metric->name;
    const char *key = intern_format("%s\n%s%s", metric, phase ? "=" : "", phase ? phase : "");
    uint32_t *id = id_map_slot(&loader->series_ids, (uintptr_t)key);
    if (*id == NONE) {
        double *totals = xcalloc(loader->run_count, sizeof(double));
        for (size_t run = 0; run < loader->run_count; run++)
            totals[run] = NAN;
        *id = loader->history->series.count;
        VECTOR_PUSH(loader->history->series,
                    (struct series){phase, metric, measure.metric->unit, .totals = totals});
    }
    return &loader->history->series.items[*id];
}

static void add_measure(struct loader *loader, struct series *series, struct measure measure)
{
    double total = series->totals[loader->run] = measure_total(measure, EVERY_PHASE);
    CLEANUP(noise_free) struct noise noise = noise_measure(measure);
    series->is_time |= series->unit == UNIT_NANOSECONDS || quality_tick_count(measure.profile) >= 0;
    if (total > 0)
        series->sample_weight = fmax(series->sample_weight, noise.total.sampling / total);
    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    for (size_t i = 0; i < measure.profile->functions.count; i++) {
        if (costs[i].self <= NEGLIGIBLE_SHARE * fabs(total) ||
            !headline_may_blame(costs[i].function))
            continue;
        const char *name = costs[i].function->name;
        uint32_t *id = id_map_slot(&series->function_ids, (uintptr_t)name);
        if (*id == NONE) {
            *id = series->functions.count;
            VECTOR_PUSH(series->functions,
                        (struct function_series){name, xcalloc(loader->run_count, sizeof(double))});
        }
        series->functions.items[*id].costs[loader->run] = costs[i].self;
    }
}

/* A level doesn't grow with the work, so dividing by that would make steps where there are none. */
static bool is_followed(const struct view *view, struct measure measure)
{
    bool is_level = measure.metric->kind == METRIC_LEVEL || measure.metric->kind == METRIC_PEAK;
    return headline_has_metric(view, measure) ||
           (headline_is_listed(view, measure) && !(is_level && view->selection.per_work));
}

static void add_view(struct loader *loader, const struct view *view, const char *phase)
{
    for (size_t i = 0; i < view->profiles.count; i++) {
        const struct profile *profile = view->profiles.items[i];
        for (size_t k = 0; k < profile->metrics.count; k++) {
            struct measure measure = {profile, &profile->metrics.items[k]};
            if (!is_followed(view, measure))
                continue;
            struct series *series = find_series(loader, phase, measure);
            series->is_headline |= headline_has_metric(view, measure);
            add_measure(loader, series, measure);
        }
    }
}

/* Narrows the view's selection to its phases with a label. A label may look like "#2" itself. */
static struct view *take_label(const struct view *view, const char *label,
                               struct word_list *numbers)
{
    numbers->count = 0;
    for (size_t i = 0; i < view->recording->phases.count; i++)
        if (view->selected_phases[i] && view->recording->phases.items[i].label == label)
            VECTOR_PUSH(*numbers, intern_format("#%zu", i + 1));
    struct selection selection = view->selection;
    selection.phases = *numbers;
    return view_take(view->input, &selection);
}

static int add_labels(struct loader *loader, const struct view *view)
{
    struct id_map seen = {0};
    struct word_list numbers = {0};
    int result = 0;
    for (size_t i = 0; view->recording && i < view->recording->phases.count && result == 0; i++) {
        const char *label = view->recording->phases.items[i].label;
        if (!view->selected_phases[i] || id_map_get(&seen, (uintptr_t)label) != NONE)
            continue;
        *id_map_slot(&seen, (uintptr_t)label) = 0;
        CLEANUP(view_cleanup) struct view *own = take_label(view, label, &numbers);
        if (own)
            add_view(loader, own, label);
        result = own ? 0 : -1;
    }
    id_map_free(&seen);
    free(numbers.items);
    return result;
}

static struct view *load_view(const char *path, const struct selection *selection)
{
    struct input *input = input_load(path, &selection, 1);
    struct view *view = input ? view_take(input, selection) : NULL;
    input_release(input);
    return view;
}

static void add_notes(struct loader *loader, const struct view *view, const char *path)
{
    struct sentences *notes = &loader->history->notes, gaps = {0};
    if (view_describe_gaps(view, PROFILE_OTHER, &gaps) > 0)
        sentences_add(notes, "%s: %s", path, gaps.items[0]);
    free(gaps.items);
    if (view->profiles.count == 0)
        sentences_add(notes, "%s has no profile to show.", path);
    for (size_t i = 0; i < view->profiles.count; i++) {
        const struct profile *profile = view->profiles.items[i];
        for (size_t k = 0; k < profile->dropped.count; k++)
            sentences_add(notes, "%s is incomplete: %s dropped (%s).", path,
                          amount(profile->dropped.items[k].count, UNIT_COUNT).text,
                          profile->dropped.items[k].reason);
        if (!profile->per_work && work_differs(loader->first_work, profile->work))
            sentences_add(notes, "The work differs between runs. Compare with --per work.");
        loader->first_work = loader->first_work ?: profile->work;
    }
}

static int add_run(struct loader *loader, const char *path)
{
    struct history *history = loader->history;
    CLEANUP(view_cleanup) struct view *view = load_view(path, history->selection);
    if (!view)
        return -1;
    json_t *tags = view->recording ? view->recording->tags : NULL;
    VECTOR_PUSH(history->runs,
                (struct trend_run){path, intern(path), tags ? json_incref(tags) : json_object()});
    add_view(loader, view, NULL);
    add_notes(loader, view, path);
    return add_labels(loader, view);
}

/* A tag that all runs share, such as their branch, is no part of a name. */
static const char *name_from_tags(const struct history *history, const struct trend_run *run)
{
    const char *name = "", *key;
    json_t *value;
    json_object_foreach (run->tags, key, value) {
        bool is_shared = history->runs.count > 1;
        for (size_t i = 0; i < history->runs.count; i++)
            is_shared &= json_equal(json_object_get(history->runs.items[i].tags, key), value);
        if (!is_shared)
            name = intern_format("%s%s%s", name, name[0] ? " " : "", details_text(run->tags, key));
    }
    return name[0] ? name : run->name;
}

static void name_runs(struct history *history)
{
    struct trend_run *runs = history->runs.items;
    AUTO_FREE const char **names = xcalloc(history->runs.count, sizeof(*names));
    for (size_t i = 0; i < history->runs.count; i++)
        names[i] = name_from_tags(history, &runs[i]);
    for (size_t i = 0; i < history->runs.count; i++) {
        bool is_unique = true;
        for (size_t k = 0; k < history->runs.count; k++)
            is_unique &= k == i || names[k] != names[i];
        if (names[i] != runs[i].name)
            runs[i].name = is_unique ? names[i] : intern_format("%s (%s)", names[i], runs[i].path);
    }
}

static void series_free(struct series *series)
{
    for (size_t i = 0; i < series->functions.count; i++)
        free(series->functions.items[i].costs);
    free(series->functions.items);
    free(series->totals);
    id_map_free(&series->function_ids);
}

static bool has_cost(const struct series *series, size_t run_count)
{
    for (size_t run = 0; run < run_count; run++)
        if (fabs(series->totals[run]) > 0)
            return true;
    return false;
}

/* Groups the series by metric. A sole label says no more than all phases do, and is left out. */
static void arrange_series(struct history *history)
{
    AUTO_FREE struct series *loaded = history->series.items;
    size_t count = history->series.count;
    const char *label = NULL;
    bool has_several_labels = false;
    for (size_t i = 0; i < count; i++) {
        has_several_labels |= label && loaded[i].phase && loaded[i].phase != label;
        label = loaded[i].phase ? loaded[i].phase : label;
    }
    memset(&history->series, 0, sizeof(history->series));
    for (size_t i = 0; i < count; i++) {
        for (size_t k = i; k < count && !loaded[i].phase; k++) {
            if (loaded[k].metric != loaded[i].metric)
                continue;
            if (k == i || (has_several_labels && has_cost(&loaded[k], history->runs.count)))
                VECTOR_PUSH(history->series, loaded[k]);
            else
                series_free(&loaded[k]);
        }
    }
}

int history_load(struct history *history, const char *const *paths, size_t count,
                 const struct selection *selection)
{
    *history = (struct history){.selection = selection};
    struct loader loader = {history, .run_count = count};
    int result = 0;
    for (; loader.run < count && result == 0; loader.run++) {
        progress_update("reading runs", loader.run, count);
        result = add_run(&loader, paths[loader.run]);
    }
    id_map_free(&loader.series_ids);
    if (result != 0)
        return -1;
    for (size_t i = 0; i < selection->metrics.count; i++) {
        const struct metric_type *type = metric_type_find(selection->metrics.items[i]);
        bool is_there = false;
        for (size_t k = 0; k < history->series.count; k++)
            is_there |= history->series.items[k].metric == selection->metrics.items[i] ||
                        (type && type == metric_type_find(history->series.items[k].metric));
        if (!is_there)
            return fail("no run has the metric \"%s\"; \"profctl phases %s --json\" lists them",
                        selection->metrics.items[i], paths[0]);
    }
    name_runs(history);
    arrange_series(history);
    return 0;
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->runs.count; i++)
        json_decref(history->runs.items[i].tags);
    for (size_t i = 0; i < history->series.count; i++)
        series_free(&history->series.items[i]);
    free(history->runs.items);
    free(history->series.items);
    free(history->notes.items);
}

struct view *history_view(const struct history *history, size_t run, const struct series *series,
                          struct word_list *phase_numbers)
{
    struct selection selection = *history->selection;
    selection.positions = true;
    struct view *view = load_view(history->runs.items[run].path, &selection);
    if (!view || !series->phase)
        return view;
    struct view *own = take_label(view, series->phase, phase_numbers);
    view_free(view);
    return own;
}
