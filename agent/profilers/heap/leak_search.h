/* Telling lost blocks from those that something points to, while the program runs on.
 *
 * The threads are stopped only for as long as it takes to read their registers and to copy the
 * process by a fork. The copy marks what is reachable, and reports on each site.
 */
#pragma once

#include <sys/types.h>

#include "os/pause.h"
#include "profilers/heap/leak_holders.h"
#include "util/failure.h"

struct leak_search {
    struct leak_report *report;
    size_t report_size;
    struct pause *pause;
    pid_t searcher;
    bool is_lower_bound; /* the allocator's memory had to be taken as a root */
    uint64_t paused_for; /* in nanoseconds */
};

/* `tracked_from_birth` says that exact mode has seen every block but those of early_blocks.h. */
bool leak_search_begin(struct leak_search *search, bool tracked_from_birth,
                       struct failure *failure);
bool leak_search_finish(struct leak_search *search, int seconds, struct failure *failure);
void leak_search_free(struct leak_search *search);

/* NULL if there is no report on the site. */
const struct site_leaks *leak_search_site(const struct leak_search *search, uint32_t site);
