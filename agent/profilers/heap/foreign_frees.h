/* Frees of blocks that another thread has allocated.
 *
 * They are counted beside the site, by locked additions. A thread that makes many in one batch of
 * sites gets a mirror of that batch, where it counts them as it would in its own sites.
 */
#pragma once

#include "profilers/heap/peak.h"

void foreign_free_count(uint32_t site, struct weight weight);

struct foreign_total {
    struct weight freed;
    uint64_t bytes_at_peak;
};

/* A site's, as they are now and as they were at a peak. */
struct foreign_total foreign_frees_read(uint32_t site, struct peak_time peak);

/* The site must have no live blocks. */
void foreign_frees_clear(uint32_t site);
