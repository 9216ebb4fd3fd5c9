/* The runs at which a cost stepped, each with the function behind it and the cause. */
#pragma once

#include "analyze/trend.h"

struct trend_finding {
    size_t run; /* the first at the new level */
    size_t previous_run;
    const struct series *series;
    double before, after;  /* the series' medians on either side */
    const char *function;  /* or NULL if no function stands out */
    const char *cause;     /* as `diff` gives it; may be empty */
    struct word_list also; /* other metrics in which the function stepped at this run */
};

struct trend_findings {
    struct trend_finding *items; /* in the order of the runs */
    size_t count, capacity;
};

/* `least_step` is a share of the total, or 0 for the default. A step in time that all functions
 * take alike goes to the history's notes, since the machine can cause it. Returns 0, or -1 with a
 * message. Free the findings either way. */
int trend_findings_find(struct history *history, double least_step,
                        struct trend_findings *findings);
void trend_findings_free(struct trend_findings *findings);
