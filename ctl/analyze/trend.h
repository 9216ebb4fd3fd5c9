/* A history of runs: for each metric and each phase label, a series with a value for each run.
 *
 * Runs are loaded one at a time and only their figures are kept, so there can be hundreds.
 */
#pragma once

#include "base/sentences.h"
#include "load/view.h"

struct trend_run {
    const char *path;
    const char *name; /* from the tags that tell the runs apart, or else the path */
    json_t *tags;     /* an object */
};

struct function_series {
    const char *name;
    double *costs; /* self cost by run; 0 where it is negligible */
};

struct series {
    const char *phase; /* a label, or NULL for all phases together */
    const char *metric;
    enum unit unit;
    bool is_headline;     /* see headline_has_metric() */
    bool is_time;         /* or timer samples: the machine's speed changes it */
    double sample_weight; /* the cost that one sample stands for; 0 if the metric is exact */
    double *totals;       /* by run; NAN where it lacks the phase or the metric */
    VECTOR(struct function_series) functions;
    struct id_map function_ids;
};

struct history {
    const struct selection *selection;
    VECTOR(struct trend_run) runs; /* the oldest first */
    VECTOR(struct series) series;  /* by metric */
    struct sentences notes;
};

/* Returns 0, or -1 with a message. Free the history either way. */
int history_load(struct history *history, const char *const *paths, size_t count,
                 const struct selection *selection);
void history_free(struct history *history);

/* Loads one run again, as a series saw it but with source lines. The view uses
 * `phase_numbers`, whose items the caller frees after it. NULL after a message. */
struct view *history_view(const struct history *history, size_t run, const struct series *series,
                          struct word_list *phase_numbers);
