#include "analyze/trend_findings.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/diff.h"
#include "analyze/trend_steps.h"

static const double LEAST_STEP = 0.02, LEAST_STEP_IN_TIME = 0.1;
static const double LEAST_NOISE = 0.0005;
static const double FAIR_PART = 0.2; /* of a step; a function with less is not named */
enum {
    SHORTEST_NOISY_LEVEL = 3,
    WINDOW = 8, /* runs on either side of a step that give its levels */
    NEAR = 2,   /* in noisy series, steps this close together are one */
};

/* One series, without the runs that lack it. */
struct search {
    const struct series *series;
    size_t count;
    size_t *runs;
    double *totals;
    double offset; /* added before a logarithm, so that noise in a small cost doesn't dominate */
    double least_step;
    bool is_time, is_noisy;
};

struct candidate {
    struct step step;
    const struct function_series *function; /* or NULL for the total */
    double change;
};

struct candidates {
    struct candidate *items;
    size_t count, capacity;
};

static double *costs_of(const struct search *search, const struct function_series *function)
{
    double *costs = xcalloc(search->count, sizeof(double));
    for (size_t i = 0; i < search->count; i++)
        costs[i] = function ? function->costs[search->runs[i]] : search->totals[i];
    return costs;
}

static struct change levels_around(const double *values, struct step step)
{
    size_t before = step.position - step.first, after = step.end - step.position;
    before = before < WINDOW ? before : WINDOW;
    return (struct change){median(values + step.position - before, before),
                           median(values + step.position, after < WINDOW ? after : WINDOW), 0};
}

static double change_across(const double *values, struct step step)
{
    struct change levels = levels_around(values, step);
    return levels.after - levels.before;
}

/* Noise grows with a cost, and is even on this scale. */
static double logarithm(const struct search *search, double cost)
{
    return log1p(fmax(cost, 0) / search->offset);
}

static struct steps find_in(const struct search *search, const double *logarithms, double highest)
{
    /* Timer samples come at regular times, and so vary less than random ones would. */
    double sampling =
        sqrt(search->series->sample_weight * highest) / 2 / (highest + search->offset);
    return steps_find(logarithms, search->count, fmax(LEAST_NOISE, sampling),
                      search->is_noisy ? SHORTEST_NOISY_LEVEL : 1);
}

/* A function's cost against all the others', which a faster or slower machine leaves alone. */
static double *relative_costs(const struct search *search, const double *costs)
{
    double *relative = xcalloc(search->count, sizeof(double));
    for (size_t i = 0; i < search->count; i++)
        relative[i] = log((costs[i] + 0.1 * search->totals[i] + 1e-9 * search->offset) /
                          (1.1 * search->totals[i] - costs[i] + 1e-9 * search->offset));
    return relative;
}

static bool are_near(const struct search *search, struct step a, struct step b)
{
    size_t reach = search->is_noisy ? NEAR : 0;
    return a.position <= b.position + reach && b.position <= a.position + reach;
}

static void add_candidates(const struct search *search, const struct function_series *function,
                           struct candidates *candidates)
{
    AUTO_FREE double *costs = costs_of(search, function);
    AUTO_FREE double *logarithms = xcalloc(search->count, sizeof(double));
    double highest = 0, highest_share = 0;
    for (size_t i = 0; i < search->count; i++) {
        logarithms[i] = logarithm(search, costs[i]);
        highest = fmax(highest, costs[i]);
        highest_share = fmax(highest_share, costs[i] / search->totals[i]);
    }
    if (highest_share < search->least_step / 4)
        return;
    struct steps steps = find_in(search, logarithms, highest), relative_steps = {0};
    if (function && search->is_time && steps.count > 0) {
        AUTO_FREE double *relative = relative_costs(search, costs);
        relative_steps = find_in(search, relative, highest);
    }
    for (size_t i = 0; i < steps.count; i++) {
        struct step step = steps.items[i];
        for (size_t k = 0; k < relative_steps.count; k++)
            if (are_near(search, step, relative_steps.items[k]) &&
                relative_steps.items[k].significance / step.significance > 1)
                step = relative_steps.items[k];
        VECTOR_PUSH(*candidates, (struct candidate){step, function, change_across(costs, step)});
    }
    free(steps.items);
    free(relative_steps.items);
}

/* Whether it is the largest of its direction at its run, and the others there don't cancel it. */
static bool leads(const struct search *search, const struct candidates *all,
                  const struct candidate *candidate, double least_change)
{
    double together = 0;
    for (const struct candidate *other = all->items; other < all->items + all->count; other++) {
        if (!other->function || !are_near(search, other->step, candidate->step))
            continue;
        double ratio = other->change / candidate->change;
        if (ratio > 1 || (ratio == 1 && other < candidate))
            return false;
        together += other->change;
    }
    return together / copysign(least_change, candidate->change) >= 1;
}

/* For a step that only the total shows: the function that moved most, if it has a fair part. */
static const struct function_series *largest_mover(const struct search *search,
                                                   const struct candidate *total)
{
    const struct function_series *mover = NULL;
    double largest = FAIR_PART;
    for (size_t i = 0; i < search->series->functions.count; i++) {
        AUTO_FREE double *costs = costs_of(search, &search->series->functions.items[i]);
        double part = change_across(costs, total->step) / total->change;
        mover = part > largest ? &search->series->functions.items[i] : mover;
        largest = fmax(largest, part);
    }
    return mover;
}

/* Whether the other functions, if they matter, changed nearly as much as this one. */
static bool all_changed_alike(const struct search *search, const struct function_series *function,
                              struct step step)
{
    if (!function)
        return true;
    AUTO_FREE double *costs = costs_of(search, function);
    AUTO_FREE double *relative = relative_costs(search, costs);
    struct change own = levels_around(costs, step), total = levels_around(search->totals, step);
    double expected = logarithm(search, own.after) - logarithm(search, own.before);
    return fmin(own.before / total.before, own.after / total.after) < 0.85 &&
           change_across(relative, step) / expected < 0.5;
}

static bool is_reported(const struct search *search, const struct trend_findings *findings,
                        struct step step)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].series == search->series &&
            findings->items[i].run >= search->runs[step.first] &&
            findings->items[i].run <= search->runs[step.end - 1] &&
            labs((long)findings->items[i].run - (long)search->runs[step.position]) <=
                (search->is_noisy ? WINDOW : 0))
            return true;
    return false;
}

static void judge(struct history *history, const struct search *search, double least_change,
                  struct trend_findings *findings)
{
    struct candidates candidates = {0};
    for (size_t i = 0; i < search->series->functions.count; i++)
        add_candidates(search, &search->series->functions.items[i], &candidates);
    add_candidates(search, NULL, &candidates);
    for (size_t i = 0; i < candidates.count; i++) {
        const struct candidate *candidate = &candidates.items[i];
        struct step step = candidate->step;
        struct change total = levels_around(search->totals, step);
        double least = fmax(least_change, search->least_step * total.before);
        const struct function_series *function = candidate->function;
        if (function ? !leads(search, &candidates, candidate, least)
                     : fabs(candidate->change) < least || is_reported(search, findings, step))
            continue;
        if ((total.after - total.before) / copysign(least, candidate->change) < 0.5)
            continue;
        if (!function)
            function = largest_mover(search, candidate);
        else if (candidate->change / (total.after - total.before) < FAIR_PART)
            function = NULL;
        size_t run = search->runs[step.position];
        if (!search->is_time || !all_changed_alike(search, function, step))
            VECTOR_PUSH(*findings,
                        (struct trend_finding){run, search->runs[step.position - 1], search->series,
                                               total.before, total.after,
                                               function ? function->name : NULL, .cause = ""});
        else
            sentences_add(&history->notes,
                          "At %s, %s %s in all functions alike: the machine or the amount of work "
                          "changed.",
                          history->runs.items[run].name, search->series->metric,
                          candidate->change > 0 ? "rose" : "fell");
    }
    free(candidates.items);
}

/* Returns a change that is too small to matter, also in a phase that is a part of this series. */
static double search_series(struct history *history, const struct series *series, double least_step,
                            double least_change, struct trend_findings *findings)
{
    AUTO_FREE size_t *runs = xcalloc(history->runs.count, sizeof(size_t));
    AUTO_FREE double *totals = xcalloc(history->runs.count, sizeof(double));
    struct search search = {series, 0, runs, totals, .is_time = series->is_time};
    double sum = 0;
    for (size_t run = 0; run < history->runs.count; run++) {
        if (!isnan(series->totals[run])) {
            runs[search.count] = run;
            sum += totals[search.count++] = series->totals[run];
        }
    }
    if (sum <= 0)
        return 0;
    search.offset = 0.1 * sum / (double)search.count;
    search.is_noisy = search.is_time || series->sample_weight > 0;
    search.least_step = least_step ? least_step : search.is_time ? LEAST_STEP_IN_TIME : LEAST_STEP;
    judge(history, &search, fmax(least_change, 1e-6 * search.offset), findings);
    return fmax(search.least_step / 10 * median(totals, search.count), 2 * series->sample_weight);
}

/* Which of a run's findings speaks for the others: exact figures, a main metric, a large change
 * and a single phase come first. */
static int compare_findings(const void *left, const void *right)
{
    const struct trend_finding *a = left, *b = right;
    int rank_a = 2 * a->series->is_time + !a->series->is_headline;
    int rank_b = 2 * b->series->is_time + !b->series->is_headline;
    double size_a = a->series->phase ? fabs(a->after - a->before) : 0;
    double size_b = b->series->phase ? fabs(b->after - b->before) : 0;
    if (rank_a != rank_b)
        return rank_a - rank_b;
    if (a->series->metric == b->series->metric && size_a != size_b)
        return size_a > size_b ? -1 : 1;
    return a->series != b->series ? (a->series > b->series) - (a->series < b->series)
                                  : (a->run > b->run) - (a->run < b->run);
}

static int compare_runs(const void *left, const void *right)
{
    const struct trend_finding *a = left, *b = right;
    return a->run != b->run ? (a->run > b->run) - (a->run < b->run) : compare_findings(a, b);
}

static bool repeats(const struct trend_finding *finding, const struct trend_finding *first)
{
    const struct series *series = finding->series;
    long reach = series->is_time || series->sample_weight > 0 ? NEAR : 0;
    return labs((long)finding->run - (long)first->run) <= reach &&
           (!finding->function || finding->function == first->function) && series != first->series;
}

/* One change in a program shows in several metrics and phases. */
static void merge_repeats(struct trend_findings *findings)
{
    struct trend_finding *items = findings->items;
    size_t kept = 0;
    if (!items)
        return;
    qsort(items, findings->count, sizeof(*items), compare_findings);
    for (size_t i = 0; i < findings->count; i++) {
        struct trend_finding *first = items;
        while (first < items + kept && !repeats(&items[i], first))
            first++;
        if (first == items + kept)
            items[kept++] = items[i];
        const char *metric = items[i].series->metric;
        bool is_listed = metric == first->series->metric;
        for (size_t k = 0; k < first->also.count; k++)
            is_listed |= first->also.items[k] == metric;
        if (!is_listed)
            VECTOR_PUSH(first->also, metric);
    }
    findings->count = kept;
    qsort(items, kept, sizeof(*items), compare_runs);
}

static int find_cause(const struct history *history, struct trend_finding *finding)
{
    const struct series *series = finding->series;
    struct word_list numbers[2] = {0};
    struct view *before = history_view(history, finding->previous_run, series, &numbers[0]);
    struct view *after = before ? history_view(history, finding->run, series, &numbers[1]) : NULL;
    CLEANUP(diff_free) struct diff diff = {0};
    int result = after ? diff_compute(view_find(before, series->metric),
                                      view_find(after, series->metric), ORDER_BY_SELF, &diff)
                       : -1;
    for (size_t i = 0; i < diff.rows.count; i++)
        if (diff.rows.items[i].function->name == finding->function)
            finding->cause = diff.rows.items[i].cause;
    view_free(before);
    view_free(after);
    free(numbers[0].items);
    free(numbers[1].items);
    return result;
}

int trend_findings_find(struct history *history, double least_step, struct trend_findings *findings)
{
    *findings = (struct trend_findings){0};
    double least_change = 0;
    for (size_t i = 0; i < history->series.count; i++) {
        const struct series *series = &history->series.items[i];
        double negligible =
            search_series(history, series, least_step, series->phase ? least_change : 0, findings);
        least_change = series->phase ? least_change : negligible;
    }
    merge_repeats(findings);
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].function && find_cause(history, &findings->items[i]) != 0)
            return -1;
    return 0;
}

void trend_findings_free(struct trend_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].also.items);
    free(findings->items);
}
