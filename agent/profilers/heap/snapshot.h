/* Reading the counters of a span while the program runs on. No thread waits for it. */
#pragma once

#include "output/pprof.h"
#include "profilers/heap/peak.h"

enum metric {
    METRIC_ALLOCS,
    METRIC_BYTES,
    METRIC_TEMPORARY,
    METRIC_LIVE,
    METRIC_LIVE_BLOCKS,
    METRIC_PEAK,
    METRIC_REGROWN, /* exact mode alone knows these three */
    METRIC_REGROWN_FROM,
    METRIC_REGROWN_TO,
    METRIC_LOST, /* from here on, a dump has only those that apply to it */
    METRIC_MAPPED,
    METRIC_POOL_ALLOCS,
    METRIC_POOL_BYTES,
    METRIC_COUNT,
};

extern HIDDEN const struct pprof_type metric_names[METRIC_COUNT];

/* One pass over the sites. What comes after it has begun is left for the next span. */
struct snapshot {
    uint32_t first, end;
    uint32_t node_count;
    struct peak_time peak;
    bool has_saved_peak;   /* the span's peak is one that was copied */
    bool has_exact_blocks; /* known only if the span is about to end */
    int64_t missed_peak;   /* a level that the heap has reached, though no site says so */
    uint64_t peak_error;
    struct seen_site *seen; /* a copy of each site, if the span is about to end */
    uint64_t totals[METRIC_COUNT];
    uint64_t truncated; /* allocations whose stack lacks its outer frames */
};

/* If the span will end, the next one's peak begins at once, and not after the dump has been
 * written. Returns false if there is no memory. */
bool snapshot_begin(struct snapshot *snapshot, bool span_will_end);
void snapshot_free(struct snapshot *snapshot);

/* The site's stack, or NODE_NONE if it has nothing to show in this span. */
uint32_t snapshot_stack(const struct snapshot *snapshot, uint32_t site);

/* Reads a site that has something to show, and adds it to the totals. */
void snapshot_take(struct snapshot *snapshot, uint32_t site, uint64_t values[METRIC_COUNT]);

/* Begins a new span, without what a snapshot saw, or with NULL without anything so far. */
void snapshot_end_span(const struct snapshot *snapshot);

/* Whether a site had nothing to show in the span that has ended, nor has since. */
bool snapshot_is_idle(const struct snapshot *snapshot, uint32_t site);

/* Readies an idle site for another use, perhaps of another kind. */
void snapshot_clear_site(uint32_t site);

void snapshot_after_fork(void);

/* The live bytes, with what the threads haven't settled. */
int64_t snapshot_level(void);
