/* What analyze/ says of each phase, and of all together: Analysis in page/types.d.ts.
 *
 * A phase's analysis is made from a view of that phase alone, so it is what the commands say with
 * --phase.
 */
#pragma once

#include "load/timeline.h"
#include "report/source_data.h"

/* An object by phase number, with "0" for all phases; a sole phase has only that. The views must
 * not be unfolded yet. NULL, with a message, if the baseline cannot be compared. */
json_t *analyses_data(const struct report *report, const struct timelines *timelines,
                      struct name_list *names, struct source_lines *lines);
