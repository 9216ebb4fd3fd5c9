/* What the control thread does by the clock: the backends' ticks, checkpoints, and the dumps that
 * PROFCTL_DUMP_EVERY and PROFCTL_DUMP_AT_LIVE ask for. Call it under the command lock. */
#pragma once

#include <stdint.h>

/* Periodic dumps count from the epoch, a CLOCK_MONOTONIC time that a whole tree shares, so that its
 * processes end each phase together. 0 stands for now. */
void periodic_load(uint64_t epoch);
uint64_t periodic_epoch(void);

/* How long a new process may go without a call of periodic_run(); it may be NEVER. */
uint64_t periodic_first_delay(void);

/* Before an exit or an exec: makes a periodic dump that is due, whose phase has the work so far. */
void periodic_catch_up(void);

/* Does what is due, and returns the nanoseconds until there is more: NEVER while no profiler runs.
 */
uint64_t periodic_run(void);
