/* Values over time, in a fixed number of equal buckets.
 *
 * All series of a span share one grid. When the span outgrows the grid, each pair of buckets
 * becomes one, so a day takes no more room than four seconds. A series is an array of
 * grid.capacity doubles, and holds either amounts (which add up) or levels (which keep the
 * highest).
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/text.h"

struct grid {
    uint64_t start;  /* CLOCK_MONOTONIC, like every time in the timeline */
    uint64_t width;  /* of a bucket */
    size_t capacity; /* even */
};

enum series_kind { SERIES_AMOUNT, SERIES_LEVEL };

/* The bucket that holds a time, or the nearest one. */
size_t grid_bucket(const struct grid *grid, uint64_t time);

/* Shares an amount among the buckets of [from, to), by their overlap with it. */
void series_spread(const struct grid *grid, double *series, uint64_t from, uint64_t to,
                   double amount);

/* Raises the buckets of an interval to the level that was read at its end. */
void series_raise(const struct grid *grid, double *series, uint64_t from, uint64_t to,
                  double level);

/* Merges pairs of buckets, for a grid whose width is about to double. */
void series_coarsen(const struct grid *grid, double *series, enum series_kind kind);

/* Adds {"first", "unit", "values"} to a JSON object, or nothing if every value rounds to 0. A
 * `unit` of 0 asks for one that keeps the highest value to three digits. */
void series_describe(const struct grid *grid, const double *series, uint64_t unit, const char *key,
                     struct text *json);
