/* What interrupts each thread, and how much CPU time an interruption stands for.
 *
 * Each thread has a POSIX timer on its own CPU clock, whose signal goes to it alone, and which no
 * fork or exec inherits. The kernel sends that signal on the way back to user mode, so system time
 * lands on the call that caused it, and no sleep is cut short.
 *
 * Such a timer is no faster than the kernel's tick. For a higher rate, a thread that proves busy
 * also gets a perf event, which samples its user time; its timer then counts for system time only.
 */
#pragma once

#include <signal.h>

#include "os/thread_registry.h"

/* Gets the CPU time that a thread's clock has counted since the last report. It is `unsampled` if
 * the thread ended without a sample, or has had none for a long while. */
typedef void clock_report(const struct thread_record *thread, uint64_t time, bool unsampled);

/* These need the command lock. */

/* Returns errno, or 0. */
int timers_start(uint64_t period);
void timers_read_clocks(clock_report *report);

/* Gives timers to threads that were discovered, and perf events to those that have asked. A period
 * of 0 stops them all. */
void timers_update(uint64_t period);

/* Makes the main thread ask for a perf event before it has proved busy. */
void timers_hurry(void);
void timers_after_fork(void);

/* These come on the thread itself. */
void timers_thread_started(const struct thread_record *self);
void timers_thread_ending(const struct thread_record *self, clock_report *report);

/* What a signal stands for. */
struct weight {
    uint64_t time;  /* may be 0 */
    bool is_system; /* it is system time alone, since a perf event samples the rest */
};

struct weight timers_weigh(const struct thread_record *self, const siginfo_t *info);

/* Notes a sample, by the thread's clock at its start and end. That time is left out of the reports.
 */
void timers_note_sample(const struct thread_record *self, uint64_t start, uint64_t end);

/* Takes the thread's time since its timer began for the agent's, unless a sample has told so
 * already. Returns that time. */
uint64_t timers_exclude_time_so_far(const struct thread_record *self);
