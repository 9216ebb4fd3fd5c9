#include "analyze/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/diff.h"
#include "analyze/headline.h"
#include "analyze/resident.h"
#include "model/amount.h"
#include "model/names.h"

enum { FINDINGS_MAX = 6 };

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

/* The function with most self cost; its `function` is NULL if there is no cost. */
struct leader {
    const struct function *function;
    double cost, whole;
};

static struct leader leader_of(struct measure measure)
{
    if (!measure.metric)
        return (struct leader){0};
    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    if (function_costs_sort(costs, measure.profile->functions.count, ORDER_BY_SELF) == 0)
        return (struct leader){0};
    return (struct leader){costs[0].function, costs[0].self, measure_total(measure, EVERY_PHASE)};
}

static const char *first_untold(const struct search *search, const struct sentences *causes)
{
    for (size_t i = 0; i < causes->count; i++) {
        const char *cause = intern_format(" %s.", name_collapse(causes->items[i], "<>", 0));
        bool told = false;
        for (size_t k = 0; k < search->found.count; k++)
            told |= search->found.items[k].closing == cause;
        if (!told)
            return cause;
    }
    return NULL;
}

static void find_changes(struct search *search)
{
    for (size_t i = 0; search->baseline && i < search->measures.count; i++) {
        struct measure after = search->measures.items[i];
        struct measure before = view_find(search->baseline, after.metric->name);
        CLEANUP(diff_free) struct diff diff = {0};
        if (!before.metric || diff_compute(before, after, ORDER_BY_SELF, &diff) != 0)
            continue;
        struct change total = diff.total;
        enum unit unit = after.metric->unit;
        if (change_is_noise(total) || fabs(total.after - total.before) <= 0.02 * total.before)
            continue;
        add(search,
            (struct finding){
                total.before ? intern_format("%+.1f%%", 100 * (total.after / total.before - 1))
                             : "new",
                intern_format("%s against the baseline", after.metric->name),
                intern_format("From %s to %s.", text_of(total.before, unit),
                              text_of(total.after, unit)),
                NULL, first_untold(search, &diff.findings), "diff", after.metric->name});
    }
}

/* `verb` is as in "makes 900 of 1,200". */
static void add_leader(struct search *search, struct measure measure, const char *what,
                       const char *verb)
{
    struct leader top = leader_of(measure);
    if (!top.function)
        return;
    enum unit unit = measure.metric->unit;
    add(search,
        (struct finding){
            percent(top.cost, top.whole),
            intern_format("of %s one %s", what, grouping_name(search->view->selection.by)), NULL,
            top.function,
            intern_format(" %s %s of %s.", verb, text_of(top.cost, unit), text_of(top.whole, unit)),
            "callers", measure.metric->name});
}

static void find_hotspots(struct search *search)
{
    for (size_t i = 0; i < search->measures.count; i++) {
        struct measure measure = search->measures.items[i];
        const char *name = measure.metric->name;
        if (measure.profile->kind != PROFILE_HEAP)
            add_leader(search, measure,
                       intern_format("%s in", strcmp(name, "cpu") == 0 ? "CPU time" : name),
                       "itself costs");
    }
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
        if (count > 0 && levels[i] <= levels[count - 1])
            return;
        levels[count++] = levels[i];
    }
    if (count < 3 || levels[count - 1] < 1.1 * levels[0])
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
                        "callers", "temporary"});
}

static void find_allocator_time(struct search *search)
{
    double allocator = search->usage[USAGE_ALLOCATOR], mean = search->usage[USAGE_ALLOCATOR_MEAN];
    double whole = allocator + search->usage[USAGE_PROGRAM];
    if (!(allocator > 0 && allocator >= 0.1 * whole))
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
    json_auto_t *split = number ? resident_split(view, search->timelines, number - 1) : NULL;
    double slack = (double)details_integer(split, "slack");
    double resident = (double)details_integer(split, "resident");
    if (json_is_true(json_object_get(split, "slack_has_untracked")) ||
        json_is_true(json_object_get(split, "slack_has_anonymous")) ||
        slack < fmax(8 << 20, 0.3 * resident))
        return;
    add(search, (struct finding){
                    percent(slack, resident), "of resident memory is slack",
                    intern_format("After #%zu %s the allocator keeps %s beside %s of live blocks.",
                                  number, view->recording->phases.items[number - 1].label,
                                  text_of(slack, UNIT_BYTES),
                                  text_of((double)details_integer(split, "live"), UNIT_BYTES)),
                    .command = "phases"});
}

static void find_cpu_shortage(struct search *search)
{
    double running = search->usage[USAGE_USER] + search->usage[USAGE_SYSTEM];
    double waiting = search->usage[USAGE_WAITING];
    if (waiting >= 50e6 && waiting >= 0.25 * running)
        add(search,
            (struct finding){percent(waiting, waiting + running), "of runnable time without a CPU",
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
