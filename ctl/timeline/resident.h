/* The split of resident memory at the end of a phase. */
#pragma once

#include "timeline/timeline.h"
#include "write/table.h"

/* The sum over the processes that lived to the phase's end, with the keys of a timeline's
 * "memory". NULL if none was recorded. */
json_t *resident_split(const struct input *input, const struct timelines *timelines,
                       uint32_t phase);

void resident_columns(struct table *table, bool for_people);

/* Both take NULL. */
void resident_cells(struct table *table, const json_t *split);
void resident_describe(const json_t *split, struct sentences *sentences);
