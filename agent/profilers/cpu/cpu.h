/* The members of the CPU profiler's struct backend that deal with SIGPROF. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* The program sets or reads SIGPROF's disposition. Returns true if that is dealt with, and false
 * if the call should go on to the kernel. */
bool cpu_sigaction(const struct sigaction *action, struct sigaction *old);

/* Takes SIGPROF out of a set that is about to be blocked, if the signal is the profiler's. */
void cpu_spare_signal(sigset_t *set);

/* The program is about to make a thread. */
void cpu_before_new_thread(void);

/* On the control thread: when it starts, and before each sleep. */
void cpu_tend_control_thread(void);
