/* --by process and --by thread: each sample's stack is replaced by the name of who ran it. */
#pragma once

#include "load/selection.h"

/* `recording` is NULL for a lone file. */
void profile_group_by_task(struct profile *profile, const struct recording *recording,
                           const struct selection *selection);
