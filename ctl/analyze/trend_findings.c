#include "analyze/trend_findings.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/diff.h"
#include "analyze/trend_search.h"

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
    long reach = series->is_time || series->sample_weight > 0 ? TREND_NEAR_RUNS : 0;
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
            trend_search(history, series, least_step, series->phase ? least_change : 0, findings);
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
