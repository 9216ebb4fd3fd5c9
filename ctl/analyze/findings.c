#include "analyze/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/diff.h"
#include "analyze/headline.h"
#include "analyze/locks.h"
#include "analyze/resident.h"
#include "model/amount.h"
#include "model/names.h"

enum { FINDINGS_MAX = 6, ENOUGH_SAMPLES = 20 };

struct search {
    const struct view *view, *baseline;
    const struct timelines *timelines;
    const double *usage; /* by enum usage_figure */
    struct measure_list measures;
    struct findings found;
};

static const char *text_of(double value, enum unit unit)
{
    return intern(amount(value, unit).text);
}

static const char *percent(double part, double whole)
{
    return intern_format(part >= 0.9995 * whole ? "%.0f%%" : "%.1f%%", 100 * part / whole);
}

static void add(struct search *search, struct finding finding)
{
    finding.opening = intern(finding.opening);
    finding.closing = intern(finding.closing);
    if (search->found.count < FINDINGS_MAX)
        VECTOR_PUSH(search->found, finding);
}

/* N samples of equal weight have a variance of total * total / N. */
static bool has_enough_samples(struct measure measure)
{
    AUTO_FREE double *variances = sampling_variances(measure);
    double total = 0, variance = 0;
    for (size_t i = 0; i < measure.profile->samples.count; i++) {
        if (headline_may_blame(
                node_function(measure.profile, measure.profile->samples.items[i].node))) {
            total += measure.metric->values[i];
            variance += variances[i];
        }
    }
    return total > 0 && total * total >= ENOUGH_SAMPLES * variance;
}

/* The function with most self cost. `function` is NULL if none stands out. */
struct leader {
    const struct function *function;
    double cost, whole;
};

static struct leader leader_of(struct measure measure)
{
    if (!measure.metric || !has_enough_samples(measure))
        return (struct leader){0};
    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    size_t count = function_costs_sort(costs, measure.profile->functions.count, ORDER_BY_SELF);
    double whole = measure_total(measure, EVERY_PHASE);
    for (size_t i = 0; i < count && costs[i].self >= 0.05 * whole; i++)
        if (headline_may_blame(costs[i].function))
            return (struct leader){costs[i].function, costs[i].self, whole};
    return (struct leader){0};
}

/* The row that moved most in the total's direction, beyond noise; or NULL. */
static const struct diff_row *largest_mover(const struct diff *diff)
{
    const struct diff_row *mover = NULL;
    double change = diff->total.after - diff->total.before, largest = 0.1;
    for (const struct diff_row *row = diff->rows.items; row < diff->rows.items + diff->rows.count;
         row++) {
        double part = (row->self.after - row->self.before) / change;
        if (part > largest && !change_is_noise(row->self) && headline_may_blame(row->function)) {
            mover = row;
            largest = part;
        }
    }
    return mover;
}

static bool is_told(const struct search *search, const struct diff_row *row)
{
    for (size_t i = 0; i < search->found.count; i++)
        if (search->found.items[i].function &&
            search->found.items[i].function->name == row->function->name &&
            strstr(search->found.items[i].closing, row->cause))
            return true;
    return false;
}

static void add_change(struct search *search, struct measure before, struct measure after)
{
    CLEANUP(diff_free) struct diff diff = {0};
    if (diff_compute(before, after, ORDER_BY_SELF, &diff) != 0)
        return;
    struct change total = diff.total;
    enum unit unit = after.metric->unit;
    if (change_is_noise(total) || fabs(total.after - total.before) <= 0.02 * total.before ||
        !(has_enough_samples(before) || has_enough_samples(after)))
        return;
    struct finding finding = {
        intern(total.before != 0 && total.after != 0
                   ? amount_percent_change(total.before, total.after).text
                   : amount_signed(total.after - total.before, unit).text),
        intern_format("%s against the baseline", after.metric->name),
        intern_format("From %s to %s.", text_of(total.before, unit), text_of(total.after, unit)),
        .command = "diff", .metric = after.metric->name};
    const struct diff_row *row = largest_mover(&diff);
    if (row) {
        struct amount share = amount_signed(row->self.after - row->self.before, unit);
        finding.opening = intern_format("%s ", finding.opening);
        finding.function = row->function;
        finding.closing = row->cause[0] && !is_told(search, row)
                              ? intern_format(": %s.", name_collapse(row->cause, "<>", 0))
                              : intern_format(" accounts for %s.", share.text);
    }
    add(search, finding);
}

static void find_changes(struct search *search)
{
    for (size_t i = 0; search->baseline && i < search->measures.count; i++) {
        struct measure before = view_find(search->baseline, search->measures.items[i].metric->name);
        if (before.metric)
            add_change(search, before, search->measures.items[i]);
    }
}

static bool rows_have_callers(const struct view *view)
{
    enum grouping by = view->selection.by;
    return by != BY_PROCESS && by != BY_THREAD && by != BY_REASON;
}

/* `verb` is as in "makes 900 of 1,200". */
static void add_leader(struct search *search, struct measure measure, const char *what,
                       const char *verb)
{
    struct leader top = leader_of(measure);
    if (!top.function)
        return;
    enum unit unit = measure.metric->unit;
    bool has_callers = rows_have_callers(search->view);
    add(search,
        (struct finding){
            percent(top.cost, top.whole),
            intern_format("of %s one %s", what, grouping_name(search->view->selection.by)), NULL,
            top.function,
            intern_format(" %s %s of %s.", verb, text_of(top.cost, unit), text_of(top.whole, unit)),
            has_callers ? "callers" : "top", measure.metric->name});
}

static void find_hotspots(struct search *search)
{
    for (size_t i = 0; i < search->measures.count; i++) {
        struct measure measure = search->measures.items[i];
        const char *name = measure.metric->name;
        if (measure.profile->kind != PROFILE_HEAP)
            add_leader(search, measure,
                       intern_format("%s in", strcmp(name, "cpu") == 0       ? "CPU time"
                                              : strcmp(name, "blocked") == 0 ? "blocked time"
                                                                             : name),
                       "itself costs");
    }
}

/* A lock counts once its waits are a tenth of the CPU time. */
static void find_contention(struct search *search)
{
    struct measure waits = view_find(search->view, "lock-wait");
    struct lock_costs locks = waits.metric ? lock_costs(waits.profile) : (struct lock_costs){0};
    AUTO_FREE struct lock_cost *worst = locks.items;
    double running = search->usage[USAGE_USER] + search->usage[USAGE_SYSTEM];
    if (worst && worst->holder && worst->waiter && !(worst->waited < 0.1 * running))
        add(search, (struct finding){text_of(worst->waited, UNIT_NANOSECONDS),
                                     "of waiting for one lock", NULL, worst->holder,
                                     intern_format(" holds %s while %s waits.", worst->name,
                                                   name_collapse(worst->waiter->name, "<>", 0)),
                                     "callers", "lock-held"});
}

static bool is_exit(const struct view *view, size_t phase)
{
    return strcmp(view->recording->phases.items[phase].label, "exit") == 0;
}

static void find_growth(struct search *search)
{
    const struct view *view = search->view;
    struct measure live = view_find(view, "live");
    if (!live.metric || !view->recording)
        return;
    AUTO_FREE double *levels = measure_by_phase(live, view->recording->phases.count);
    size_t count = 0;
    for (size_t i = 0; i < view->recording->phases.count; i++) {
        if (!view->selected_phases[i] || is_exit(view, i))
            continue;
        levels[count++] = levels[i];
    }
    if (count < 3 || levels[count - 1] < 1.1 * levels[0])
        return;
    /* One large rise and then tiny ones is a cache that has filled. */
    double mean_rise = (levels[count - 1] - levels[0]) / (double)(count - 1);
    if (mean_rise * (double)(count - 1) <= 3 * quality_error(live))
        return;
    for (size_t i = 1; i < count; i++)
        if (levels[i] - levels[i - 1] <= fmin(0.1 * mean_rise, 0.01 * levels[i - 1]))
            return;
    add(search,
        (struct finding){
            intern(amount_signed(levels[count - 1] - levels[0], UNIT_BYTES).text), "of live heap",
            intern_format("It rose in every phase, from %s to %s.", text_of(levels[0], UNIT_BYTES),
                          text_of(levels[count - 1], UNIT_BYTES)),
            .command = "leaks"});
}

static void find_allocations(struct search *search)
{
    struct measure allocs = view_find(search->view, "allocs");
    add_leader(search, allocs, "allocations from", "makes");
    struct leader top = leader_of(view_find(search->view, "temporary"));
    double all = allocs.metric ? measure_total(allocs, EVERY_PHASE) : 0;
    if (top.function && all > 0 && top.whole >= 0.1 * all)
        add(search, (struct finding){
                        percent(top.whole, all), "of allocations are temporary", NULL, top.function,
                        intern_format(" makes %s that are freed before the next allocation.",
                                      text_of(top.cost, UNIT_COUNT)),
                        rows_have_callers(search->view) ? "callers" : "top", "temporary"});
}

static void find_allocator_time(struct search *search)
{
    double allocator = search->usage[USAGE_ALLOCATOR], mean = search->usage[USAGE_ALLOCATOR_MEAN];
    double whole = allocator + search->usage[USAGE_PROGRAM];
    if (!(allocator > 0 && allocator >= 0.1 * whole) ||
        !has_enough_samples(view_find(search->view, "cpu")))
        return;
    const char *each = isnan(mean) ? ""
                                   : intern_format(", or %s for each allocation and its free",
                                                   text_of(mean, UNIT_NANOSECONDS));
    add(search,
        (struct finding){percent(allocator, whole), "of CPU time in the allocator",
                         intern_format("About %s%s.", text_of(allocator, UNIT_NANOSECONDS), each),
                         .command = "threads"});
}

/* The phase "exit" doesn't count: a program that frees everything at its end has only slack. */
static void find_slack(struct search *search)
{
    const struct view *view = search->view;
    size_t number = view->recording ? view->recording->phases.count : 0;
    while (number > 0 && (!view->selected_phases[number - 1] || is_exit(view, number - 1)))
        number--;
    if (number == 0)
        return;
    json_auto_t *split = resident_split(view, search->timelines, number - 1);
    double slack = (double)details_integer(split, "slack");
    double resident = (double)details_integer(split, "resident");
    if (json_is_true(json_object_get(split, "slack_has_untracked")) ||
        json_is_true(json_object_get(split, "slack_has_anonymous")) ||
        slack < fmax(8 << 20, 0.3 * resident))
        return;
    add(search,
        (struct finding){percent(slack, resident), "of resident memory is the allocator's slack",
                         intern_format("After #%zu %s the allocator holds %s of free blocks, "
                                       "headers and padding beside %s of live blocks.",
                                       number, view->recording->phases.items[number - 1].label,
                                       text_of(slack, UNIT_BYTES),
                                       text_of((double)details_integer(split, "live"), UNIT_BYTES)),
                         .command = "phases"});
}

/* Callgrind's counts don't depend on when a thread runs. */
static void find_cpu_shortage(struct search *search)
{
    double running = search->usage[USAGE_USER] + search->usage[USAGE_SYSTEM];
    double waiting = search->usage[USAGE_WAITING];
    const struct view *view = search->view;
    double per = view->profiles.count ? view->profiles.items[0]->per : 1;
    if (waiting * per >= 50e6 && waiting >= 0.25 * running && !view_find(view, "Ir").metric)
        add(search,
            (struct finding){percent(waiting, waiting + running),
                             "of the time, threads that could run had no CPU",
                             intern_format("Threads ran for %s, and waited %s more for a free CPU.",
                                           text_of(running, UNIT_NANOSECONDS),
                                           text_of(waiting, UNIT_NANOSECONDS)),
                             .command = "threads"});
}

struct findings findings_find(const struct view *view, const struct view *baseline,
                              const struct timelines *timelines, const struct usages *usages)
{
    struct search search = {view, baseline, timelines, .usage = usages->all.figures};
    for (size_t i = 0; i < view->profiles.count; i++)
        for (size_t k = 0; k < view->profiles.items[i]->metrics.count; k++) {
            const struct profile *profile = view->profiles.items[i];
            struct measure measure = {profile, &profile->metrics.items[k]};
            if (headline_has_metric(view, measure) && measure.metric->kind != METRIC_CALLS)
                VECTOR_PUSH(search.measures, measure);
        }
    find_changes(&search);
    find_contention(&search);
    find_hotspots(&search);
    find_growth(&search);
    find_allocations(&search);
    find_allocator_time(&search);
    find_slack(&search);
    find_cpu_shortage(&search);
    add_leader(&search, view_find(view, "peak"), "the heap's peak from", "holds");
    measure_list_free(&search.measures);
    return search.found;
}
