/* Live bytes and peaks are levels: only what existed at one time is added up.
 *
 * Live bytes are those of the processes that were alive at the dump; in the last phase, what each
 * held at its exit. A peak is the highest sum of the peaks of spans that overlapped.
 */
#pragma once

#include "model/profile.h"
#include "recording/index.h"

/* Leaves in a level's `values` only the dumps that count for the whole profile, and in its
 * `phase_values` those that count within each phase. Sources must be in order of time, and the
 * recording may be NULL. Returns, by source, whether it counts in `values`; the caller frees that.
 */
bool *levels_settle(struct profile *profile, const struct recording *recording,
                    struct metric *metric) NEVER_NULL;
