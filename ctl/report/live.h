/* What a running process tree allocates, by function, from one look to the next.
 *
 * Each look is a peek at the phase so far, which disturbs no phase. Rates are the growth since the
 * previous look, or since the phase began if that was later.
 */
#pragma once

#include "analyze/quality.h"
#include "load/input.h"
#include "report/call_tree.h"
#include "target/target.h"

enum live_figure { LIVE_ALLOCS, LIVE_BYTES, LIVE_HELD, LIVE_FIGURE_COUNT };

struct live_row {
    const char *name;
    double figures[LIVE_FIGURE_COUNT]; /* allocations and bytes a second, and bytes held */
};

struct live_rows {
    struct live_row *items; /* by name */
    size_t count, capacity;
};

/* A process's counters at one look. */
struct live_process {
    pid_t pid;
    int64_t phase_start, time;
    struct live_rows counters;
};

/* Zero it, and set the selection and the symbolizer. */
struct live {
    const struct selection *selection;
    struct symbolizer *symbolizer;
    struct name_list names;
    VECTOR(struct live_process) processes;
    struct live_rows rows;
    struct sentences notes;
};

enum live_result { LIVE_SEEN, LIVE_ENDED, LIVE_FAILED };

/* Fills in the rows and the notes anew. A failure comes with a message. */
enum live_result live_look(struct live *live, const struct target *target);
void live_free(struct live *live);
