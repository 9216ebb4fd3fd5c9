/* Keeping the signals of a fault open in threads that block everything.
 *
 * The kernel ends a process at once if a thread faults with the signal blocked. So where the agent
 * stands in for the default action, those signals only seem blocked to a thread that blocks a
 * filled set. The process still dies by the fault, but after its last phase.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef int mask_setter(int how, const sigset_t *set, sigset_t *old);

/* What sigprocmask() does, as the program should see it. */
int crash_mask_exchange(mask_setter *next, int how, const sigset_t *set, sigset_t *old);

/* In the handler of a signal that a process sent: if the thread should have had it blocked, blocks
 * it, sends it again and returns true. */
bool crash_mask_defer(int signal, const siginfo_t *info, ucontext_t *context);
