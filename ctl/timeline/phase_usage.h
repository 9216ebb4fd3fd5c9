/* What "profctl phases" says of time and of resident memory. Scripts get it as further columns of
 * the one table; people get two more tables. */
#pragma once

#include "timeline/usage.h"

struct phase_usage {
    const struct input *input;
    struct timelines timelines;
    struct usages usages;
    struct table time, memory;
};

/* Returns 0, or -1 with a message. Free it either way. */
int phase_usage_load(struct phase_usage *usage, const struct input *input,
                     const struct selection *selection);
void phase_usage_free(struct phase_usage *usage);

void phase_usage_columns(struct table *table);
void phase_usage_cells(struct phase_usage *usage, struct table *table, uint32_t phase);

/* Call it after the main table is written. It adds to the notes. */
void phase_usage_finish(struct phase_usage *usage, struct output *output, struct sentences *notes);
