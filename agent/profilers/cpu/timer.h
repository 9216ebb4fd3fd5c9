/* SIGPROF and ITIMER_PROF, which are the program's, and which the profiler borrows.
 *
 * During the loan the program sees and changes a copy of its own disposition, so resetting or
 * ignoring the signal does no harm. If it installs a handler or sets the timer, the loan ends
 * first.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Runs in the signal handler, with every signal blocked. */
typedef void tick_handler(void *context);

/* Why the timer can't start, or NULL. */
const char *timer_obstacle(void);

/* Ticks once in each period of the process's CPU time. Returns an obstacle, or NULL. */
const char *timer_start(tick_handler *handler, uint64_t period);

/* Also discards a tick that is on its way, and gives the signal back. */
void timer_stop(void);

/* Why the program ended the loan, or NULL if it hasn't since the last start. */
const char *timer_recalled(void);

/* A forked child inherits the loan, but no timer. */
void timer_after_fork(void);

bool timer_running(void);

/* Calls it with every signal blocked, if the timer runs, and keeps the loan until it returns. */
void timer_while_running(void (*action)(void));

/* Whether the program's last word on SIGPROF was to set a handler or the timer. */
bool timer_program_has_signal(void);
