/* What a running process tree allocates, by function, from one update to the next.
 *
 * Each update sends "peek", which ends no phase. Rates are the growth since the
 * previous update, or since the phase began if that was later.
 */
#pragma once

#include "analyze/quality.h"
#include "load/view.h"
#include "report/call_tree.h"
#include "target/target.h"

enum rate_figure { RATE_ALLOCS, RATE_BYTES, RATE_LIVE, RATE_FIGURE_COUNT };

struct rate_row {
    const char *name;
    double figures[RATE_FIGURE_COUNT]; /* allocations and bytes a second, and bytes held */
};

NAMED_VECTOR(rate_rows, struct rate_row); /* by name */

/* A process's counters at one update. */
struct process_counters {
    pid_t pid;
    int64_t phase_start, time;
    struct rate_rows counters;
};

/* Zero it, and set the selection and the symbolizer. */
struct heap_rates {
    const struct selection *selection;
    struct symbolizer *symbolizer;
    struct name_list names;
    VECTOR(struct process_counters) processes;
    struct rate_rows rows;
    struct sentences notes;
};

enum rates_result { RATES_UPDATED, RATES_ENDED, RATES_FAILED };

/* Fills in the rows and the notes anew. A failure comes with a message. */
enum rates_result heap_rates_update(struct heap_rates *rates, const struct target *target);
void heap_rates_free(struct heap_rates *rates);
