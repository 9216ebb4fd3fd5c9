/* Frees of blocks that another thread has allocated.
 *
 * They are counted beside the site, by locked additions. After every few thousand of those at one
 * site, the freeing thread gets a mirror: a private, empty copy of that site's batch. There it
 * counts with plain stores, as in its own sites. A reader adds up the site and all its mirrors.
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
