/* Time and resident memory as the columns of tables. */
#pragma once

#include "analyze/usage.h"
#include "write/table.h"

/* Appends a column for each figure. People see those that `shown` has, and none if it is NULL. */
void usage_columns(struct table *table, const struct usage *shown);
void usage_cells(struct table *table, const struct usage *usage);

/* What "profctl phases" says of them. Scripts get further columns in the one table, and people get
 * two more tables. */
struct phase_usage {
    const struct view *view;
    struct timelines timelines;
    struct usages usages;
    struct table time, memory;
};

/* Returns 0, or -1 with a message. Free it either way. */
int phase_usage_load(struct phase_usage *usage, const struct view *view);
void phase_usage_free(struct phase_usage *usage);

void phase_usage_columns(struct table *table);
void phase_usage_cells(struct phase_usage *usage, struct table *table, uint32_t phase);

/* Call it after the main table is written. It adds to the notes. */
void phase_usage_finish(struct phase_usage *usage, struct output *output, struct sentences *notes);
