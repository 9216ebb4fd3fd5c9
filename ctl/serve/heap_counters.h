/* A tree's heap profile whose alloc_ counters never fall.
 *
 * Scrapers subtract one scrape from the next, and take a fall for a negative cost. An agent's
 * counters begin again with each span, so their growth is added up here: from the peeks, and from
 * the recording for the spans that ended between two of them.
 */
#pragma once

#include "serve/go_profile.h"
#include "symbol/symbolizer.h"
#include "target/target.h"

/* What has been counted of one span of one process, by the sum's node. */
struct counted_span {
    const char *process; /* interned */
    int64_t number;
    pid_t pid;
    bool recorded; /* it was read from the recording */
    VECTOR(double) values[GO_ALLOC_METRICS];
};

/* Zero it to begin with. */
struct heap_counters {
    struct profile *sum;
    VECTOR(struct counted_span) spans;
    json_t *offsets; /* by recording, for recording_open_since() */
};

/* Takes in the replies to "peek", and sets the sum's inuse_ values to theirs. Returns -1, with a
 * message, if one can't be read. `with_children` also counts those that no peek has seen. */
int heap_counters_update(struct heap_counters *counters, const reply_list *peeks,
                         bool with_children, struct symbolizer *symbolizer);
