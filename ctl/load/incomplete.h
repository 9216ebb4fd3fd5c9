/* Whose costs a view lacks: the recording's gaps in its phases and processes. */
#pragma once

#include "load/view.h"

/* Whether a gap is in the view, and concerns that profiler. PROFILE_OTHER stands for any. */
bool view_has_gap(const struct view *view, const struct recorded_gap *gap,
                  enum profile_kind profiler);

/* Adds a sentence for each of the first few gaps, and one for the rest. Returns how many gaps there
 * are. */
size_t view_describe_gaps(const struct view *view, enum profile_kind profiler,
                          struct sentences *sentences);

/* The gaps in the phase at a position, or in EVERY_PHASE, as a JSON array. */
json_t *view_gaps_json(const struct view *view, uint32_t phase) NEVER_NULL;
