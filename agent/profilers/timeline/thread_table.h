/* Follows the threads that are alive, and accounts for their time in the rows.
 *
 * The kernel counts each thread's time on a CPU and its time waiting for one; the rest of its life
 * it was blocked. So the sums are exact however seldom they are read, and only their place in time
 * is limited by the interval between readings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { THREAD_TABLE_MAX = 4096 };

/* Begins to follow the threads that exist, of which a fork's child has one. The rows must be
 * ready. False if memory ran out. */
bool thread_table_start(bool forked);
void thread_table_stop(void);

/* Accounts for the time since the last reading. Returns whether every thread has gone on sleeping,
 * or gone on running. */
bool thread_table_read(void);

/* The same, and also what only a finished row needs: names, system time, unfinished blocks. */
void thread_table_settle(void);

/* Gives each thread a new row, after rows_begin(). */
void thread_table_new_span(void);

/* No thread has run between its last reading and this time. */
void thread_table_sleep_until(uint64_t time);

size_t thread_table_count(void);

/* What the span's rows lack. */
struct thread_table_losses {
    size_t threads;     /* beyond THREAD_TABLE_MAX */
    size_t events;      /* starts and ends that came too fast */
    bool waits_unknown; /* so waiting for a CPU counts as blocked */
};

struct thread_table_losses thread_table_losses(void);
