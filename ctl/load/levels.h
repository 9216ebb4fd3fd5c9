/* Live bytes and peaks are levels: those of one process are never added up over its dumps. */
#pragma once

#include "model/profile.h"

/* Leaves in each level's `values` only the dump that counts for each process, and in its
 * `phase_values` the one that counts within each phase. Sources must be in order of time.
 * Returns, by source, whether it counts in `values`; the caller frees that. */
bool *levels_settle(struct profile *profile, struct metric *metric) NEVER_NULL;
