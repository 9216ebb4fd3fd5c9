/* Finds the steps of one series, and the function behind each.
 *
 * Steps are looked for in each function's costs, where they stand out more than in the total. One
 * counts if the total moves with it, so a renamed function is none.
 */
#pragma once

#include "analyze/trend_findings.h"

/* In a noisy series, steps that are this close together are one. */
enum { TREND_NEAR_RUNS = 2 };

/* Appends findings without causes, of at least `least_step` of the total and at least
 * `least_change`. Returns the `least_change` for a phase that is a part of this series. */
double trend_search(struct history *history, const struct series *series, double least_step,
                    double least_change, struct trend_findings *findings);
