/* Follows the threads that are alive, and accounts for their time in the rows.
 *
 * The kernel counts each thread's time on a CPU and its time waiting for one; the rest of its life
 * it was blocked. So the sums are exact however seldom they are read, and only their place in time
 * is limited by the interval between readings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { THREADS_MAX = 4096 };

/* Begins to follow the threads that exist, of which a fork's child has one. The rows must be
 * ready. False if memory ran out. */
bool threads_start(bool forked);
void threads_stop(void);

/* Accounts for the time since the last reading. */
void threads_read(void);

/* The same, and also what only a finished row needs: names, system time, unfinished blocks. */
void threads_settle(void);

/* Gives each thread a new row, after rows_begin(). */
void threads_new_span(void);

size_t threads_count(void);

/* What the span's rows lack. */
struct thread_losses {
    size_t threads;     /* beyond THREADS_MAX */
    size_t news;        /* starts and ends that came too fast */
    bool waits_unknown; /* so waiting for a CPU counts as blocked */
};

struct thread_losses threads_losses(void);
