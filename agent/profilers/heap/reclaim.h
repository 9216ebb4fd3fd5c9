/* Reclaiming the sites that have fallen idle, with their stacks and rules, so that sampled mode can
 * stay on for good. Exact mode's sites stay, since its hooks find them without a lock. */
#pragma once

#include "profilers/heap/snapshot.h"

/* Call it after the snapshot's span has ended. */
void reclaim_idle_sites(const struct snapshot *snapshot);
