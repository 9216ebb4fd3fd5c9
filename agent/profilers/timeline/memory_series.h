/* The curves of the whole process: allocations, allocated bytes, live heap and resident memory. */
#pragma once

#include <stdbool.h>

#include "profilers/timeline/series.h"

/* Forgets the curves, and makes new ones on this grid. False if memory ran out. */
bool memory_series_begin(const struct grid *grid);
void memory_series_release(void);

void memory_series_start(void);
void memory_series_stop(void);
void memory_series_after_fork(void);

/* Takes the reading that ends the interval (from, now]. Returns whether the levels stayed near
 * those of the last one. */
bool memory_series_read(uint64_t from, uint64_t now);

/* Nothing changed in the interval (from, until]. */
void memory_series_repeat(uint64_t from, uint64_t until);
void memory_series_coarsen(void);

/* Adds "series" to a JSON object. */
void memory_series_describe(struct text *json);

/* Adds each curve's value in the first bucket, unless that is 0. */
void memory_series_describe_first(struct text *json);

/* Whether the program has ever allocated while the heap tracker wasn't looking. */
bool memory_series_missed_blocks(void);
