/* Why memory grows, in sentences: which part of resident memory, and what keeps it. */
#pragma once

#include "analyze/leaks.h"
#include "load/timeline.h"

/* The change of each share of resident memory from the first selected phase to the last that isn't
 * the exit, with the keys of resident_split(). NULL unless two phases have the split. */
json_t *growth_of_resident(const struct view *view, const struct timelines *timelines);

/* `resident` may be NULL. */
void growth_explain(struct measure live, const struct leaks *leaks, const json_t *resident,
                    struct sentences *sentences);
