/* Stacks from a call graph, for flame graphs and for formats that have no edges. */
#pragma once

#include "model/profile.h"

/* Turns a graph into a profile of stacks, in place, and notes that they are approximate: each
 * routine's cost is shared among its callers in proportion to `guide`. Totals and self costs stay
 * exact in every metric and phase. A profile of stacks is left as it is. */
void profile_unfold(struct profile *profile, const struct metric *guide);
