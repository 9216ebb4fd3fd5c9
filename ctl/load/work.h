/* --per work: each phase's costs are divided by the work that its dump gave.
 *
 * Where a view has several phases, repeats of a label are pooled: their costs and their work each
 * add up. The labels' costs for one unit of work are then added. So the result depends neither on
 * how much work each phase did, nor on how often it was repeated.
 */
#pragma once

#include "model/profile.h"
#include "recording/index.h"

/* Deselects the phases that have no work. Returns the work by phase, which the caller frees; or
 * NULL, with a message, if no phase is left. `recording` may be NULL. Sets *left_out to a note that
 * names the others, or to NULL. */
struct work *work_by_phase(const char *path, const struct recording *recording, bool *selected,
                           const char **left_out);

/* Whether both amounts are known, and so far apart that undivided costs can't be compared. */
bool work_differs(double first, double second);

/* Sets profile.per, and scales each source's values so that dividing by it is right for all. */
void work_divide(struct profile *profile, const struct work *by_phase);
