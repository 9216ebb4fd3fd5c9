/* The curves of the whole process: allocations, allocated bytes, live heap and resident memory. */
#pragma once

#include <stdbool.h>

#include "timeline/series.h"

/* Forgets the curves, and makes new ones on this grid. False if memory ran out. */
bool levels_begin(const struct grid *grid);
void levels_release(void);

void levels_start(void);
void levels_stop(void);
void levels_after_fork(void);

/* Takes the reading that ends the interval (from, now]. */
void levels_read(uint64_t from, uint64_t now);
void levels_coarsen(void);

/* Adds "series" to a JSON object. */
void levels_describe(struct text *json);

/* Whether the program has ever allocated while the heap tracker wasn't looking. */
bool levels_missed_blocks(void);
