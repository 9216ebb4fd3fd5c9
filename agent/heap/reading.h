/* Reading the counters of a span while the program runs on. No thread waits for it. */
#pragma once

#include "heap/sites.h"

enum metric {
    METRIC_ALLOCS,
    METRIC_BYTES,
    METRIC_TEMPORARY,
    METRIC_LIVE,
    METRIC_LIVE_BLOCKS,
    METRIC_PEAK,
    METRIC_REGROWN, /* from here on, exact mode alone knows them */
    METRIC_REGROWN_FROM,
    METRIC_REGROWN_TO,
    METRIC_COUNT,
};

extern HIDDEN const struct metric_name {
    const char *name, *unit;
} metric_names[METRIC_COUNT];

/* One pass over the sites. What comes after it has begun is left for the next span. */
struct reading {
    uint32_t first, end;
    uint32_t node_count;
    uint32_t peak_number;
    bool at_peak;             /* the heap has never been higher in this span */
    struct site_counts *seen; /* for each site, if the span is about to end */
    uint64_t totals[METRIC_COUNT];
    uint64_t truncated; /* allocations whose stack lacks its outer frames */
};

/* Returns false if there is no memory. */
bool reading_begin(struct reading *reading, bool span_will_end);
void reading_free(struct reading *reading);

/* The site's stack, or NODE_NONE if it has nothing to show in this span. */
uint32_t reading_stack(const struct reading *reading, uint32_t site);

/* Reads a site that has something to show, and adds it to the totals. */
void reading_take(struct reading *reading, uint32_t site, uint64_t values[METRIC_COUNT]);

/* Begins a new span, without what a reading saw, or with NULL without anything so far. */
void reading_end_span(const struct reading *reading);

/* The live bytes, with what the threads haven't settled. */
int64_t reading_level(void);
