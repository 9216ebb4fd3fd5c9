/* What a view does to a wall profile: reasons, idle waits, and the frames that only do the waiting.
 */
#pragma once

#include "load/selection.h"

/* Locks and the disk hold a request up. The other waits are mostly those of threads with no work.
 */
static inline bool reason_is_idle(enum wait_reason reason)
{
    return reason != REASON_LOCK && reason != REASON_DISK;
}

/* As a flag's is_valid. */
bool reason_is_valid(const char *word);

/* Corrects the reasons that the agent could only guess, by the names of the waiting frames. Unless
 * `raw_frames`, it then moves each wait outward, to the first frame that is not such machinery. */
void waits_resolve(struct profile *profile, bool raw_frames);

/* Applies --reason, or else `hides_idle`. */
void waits_select(struct profile *profile, const struct selection *selection);

/* --by reason: each sample's stack is replaced by its reason. Other profiles get one row. */
void profile_group_by_reason(struct profile *profile);
