#include "analyze/trend_search.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/diff.h"
#include "analyze/trend_steps.h"

static const double LEAST_STEP = 0.02, LEAST_STEP_IN_TIME = 0.1;
static const double LEAST_NOISE = 0.0005;
static const double FAIR_PART = 0.2; /* of a step; a function with less is not named */
enum {
    SHORTEST_NOISY_LEVEL = 3,
    CERTAIN = 12, /* standard errors */
    WINDOW = 8,   /* runs on either side of a step that give its levels */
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
    size_t reach = search->is_noisy ? TREND_NEAR_RUNS : 0;
    return a.position <= b.position + reach && b.position <= a.position + reach;
}

/* Where the machine's speed varies, a step is clearer against the other functions. */
static void add_relative_steps(const struct search *search, const double *costs, double highest,
                               struct steps *steps)
{
    AUTO_FREE double *relative = relative_costs(search, costs);
    struct steps found = find_in(search, relative, highest);
    for (const struct step *step = found.items; step < found.items + found.count; step++) {
        size_t same = 0;
        while (same < steps->count && !are_near(search, steps->items[same], *step))
            same++;
        if (same == steps->count && change_across(costs, *step) * step->significance > 0)
            VECTOR_PUSH(*steps, *step);
        else if (same < steps->count && step->significance / steps->items[same].significance > 1)
            steps->items[same] = *step;
    }
    free(found.items);
}

/* Noise can split a piece off a step. That piece is small, nearby, and only just significant. */
static bool is_split_off(const struct steps *steps, struct step step, const double *costs)
{
    for (size_t i = 0; i < steps->count && fabs(step.significance) < CERTAIN; i++)
        if (labs((long)steps->items[i].position - (long)step.position) <= WINDOW / 2 &&
            change_across(costs, steps->items[i]) / change_across(costs, step) > 1)
            return true;
    return false;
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
    struct steps steps = find_in(search, logarithms, highest);
    if (function && search->is_time)
        add_relative_steps(search, costs, highest, &steps);
    for (size_t i = 0; i < steps.count; i++)
        if (!is_split_off(&steps, steps.items[i], costs))
            VECTOR_PUSH(*candidates, (struct candidate){steps.items[i], function,
                                                        change_across(costs, steps.items[i])});
    free(steps.items);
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

/* The total is noisier than a function's cost, so it may place the same step a few runs off. */
static bool is_reported(const struct search *search, const struct trend_findings *findings,
                        struct step step)
{
    size_t from = step.position > step.first + WINDOW ? step.position - WINDOW : step.first + 1;
    size_t to = step.position + WINDOW < step.end ? step.position + WINDOW : step.end - 1;
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].series == search->series &&
            findings->items[i].run >= search->runs[from] &&
            findings->items[i].run <= search->runs[to])
            return true;
    return false;
}

/* A function's own steps know nothing of the others'. So the totals on either side of a finding
 * are taken again, up to the neighbouring findings. `steps` are those of the last findings. */
static void narrow_levels(const struct search *search, const struct steps *steps,
                          struct trend_findings *findings)
{
    for (size_t i = 0; i < steps->count; i++) {
        struct step step = steps->items[i];
        for (size_t k = 0; k < steps->count; k++) {
            size_t other = steps->items[k].position;
            step.first = other < step.position && other > step.first ? other : step.first;
            step.end = other > step.position && other < step.end ? other : step.end;
        }
        struct trend_finding *finding = &findings->items[findings->count - steps->count + i];
        struct change total = levels_around(search->totals, step);
        finding->before = total.before;
        finding->after = total.after;
    }
}

static void judge(struct history *history, const struct search *search, double least_change,
                  struct trend_findings *findings)
{
    struct candidates candidates = {0};
    struct steps reported = {0};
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
        if (search->is_time && all_changed_alike(search, function, step)) {
            sentences_add(&history->notes,
                          "At %s, %s %s in all functions alike: the machine or the amount of work "
                          "changed.",
                          history->runs.items[run].name, search->series->metric,
                          candidate->change > 0 ? "rose" : "fell");
            continue;
        }
        VECTOR_PUSH(reported, step);
        VECTOR_PUSH(*findings, (struct trend_finding){
                                   run, search->runs[step.position - 1], search->series,
                                   .function = function ? function->name : NULL, .cause = ""});
    }
    narrow_levels(search, &reported, findings);
    free(reported.items);
    free(candidates.items);
}

double trend_search(struct history *history, const struct series *series, double least_step,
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
