/* Follows the threads that are alive, and accounts for their time in the rows.
 *
 * The kernel counts each thread's time on a CPU and its time waiting for one; the rest of its life
 * it was blocked. So the sums are exact however seldom they are read, and only their place in time
 * is limited by the interval between readings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { ROSTER_MAX = 4096 };

/* Begins to follow the threads that exist, of which a fork's child has one. The rows must be
 * ready. False if memory ran out. */
bool roster_start(bool forked);
void roster_stop(void);

/* Accounts for the time since the last reading. */
void roster_read(void);

/* The same, and also what only a finished row needs: names, system time, unfinished blocks. */
void roster_settle(void);

/* Gives each thread a new row, after rows_begin(). */
void roster_new_span(void);

size_t roster_count(void);

/* What the span's rows lack. */
struct roster_losses {
    size_t threads;     /* beyond ROSTER_MAX */
    size_t news;        /* starts and ends that came too fast */
    bool waits_unknown; /* so waiting for a CPU counts as blocked */
};

struct roster_losses roster_losses(void);
