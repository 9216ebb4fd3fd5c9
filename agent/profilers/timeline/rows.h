/* What each thread did in the span: the timeline's rows.
 *
 * There are at most ROWS_MAX. When they run out, the shortest-lived thread that has ended gives
 * its row up, and is added to one row that stands for many.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "profilers/timeline/series.h"

enum { ROWS_MAX = 256, BLOCKS_KEPT = 3, THREAD_NAME_MAX = 16 };

/* A stretch in which a thread neither ran nor wanted to. */
struct block {
    uint64_t start, duration;
};

struct row {
    pid_t tid;        /* 0 in the row that stands for many */
    uint64_t threads; /* how many it stands for */
    char name[THREAD_NAME_MAX];
    uint64_t start, end;
    bool started, ended; /* within the span */
    uint64_t alive, running, waiting, system;
    struct block blocks[BLOCKS_KEPT]; /* the longest, longest first */
    double *alive_series, *running_series, *waiting_series;
};

/* Forgets all rows, and makes new ones on this grid. False if memory ran out. */
bool rows_begin(const struct grid *grid);
void rows_release(void);

/* A row for a thread; the shared one if every row belongs to a thread that still runs. */
struct row *rows_add(pid_t tid, uint64_t start, bool started);

/* Accounts for [from, to) of a thread's life. The kernel tells of a wait only when it is over, so
 * time that doesn't fit is put into the latest earlier buckets that seemed blocked. */
void row_account(struct row *row, uint64_t from, uint64_t to, uint64_t running, uint64_t waiting);

/* Keeps a block if it is among the longest. A later one with the same start replaces it. */
void row_note_block(struct row *row, struct block block);

/* Leaves out a row that should never have been added. */
void row_discard(struct row *row);

void rows_coarsen(void);

/* The only row, if the span has had one thread; else NULL. */
const struct row *rows_only(void);

/* Adds a row's sums to a JSON object, without those that are 0. */
void row_describe_sums(const struct row *row, struct text *json);

/* These add "threads" to a JSON object: in full, or only each one's ID and name. */
void rows_describe(struct text *json);
void rows_describe_names(struct text *json);
