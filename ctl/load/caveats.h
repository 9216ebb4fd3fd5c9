/* What a view's sources say about its figures: losses, notes, overhead and sampling errors. */
#pragma once

#include "model/profile.h"
#include "recording/index.h"

/* Adds them up in the profile, and picks the dumps that count for each level. The agent states
 * errors for whole processes, so they are taken only if the profile has `all_threads`. */
void caveats_collect(struct profile *profile, const struct recording *recording, bool all_threads);
