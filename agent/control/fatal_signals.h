/* Writing the last phase before a signal ends the program, which then dies as it would have: by the
 * same signal, at the same instruction, with the same core file. */
#pragma once

#include <signal.h>

/* Takes the signals of PROFCTL_EXIT_SIGNALS as the agent loads; and, once a profiler is selected,
 * the default ones. Both need the command lock. */
void fatal_signals_take_chosen(void);
void fatal_signals_take_default(void);
void fatal_signals_after_fork(void);

/* The handler. It also serves for another signal of the agent's that turns out to be fatal. */
void fatal_signal_handle(int signal, siginfo_t *info, void *context);

/* For a thread that is about to send itself an unblocked signal. If that is fatal, the last phase
 * is written now, since a second signal frame may not fit on a small alternate stack. */
void fatal_signal_expect(int signal);

/* The signal that is ending the process, or 0. */
int fatal_signal_due(void);

/* For an exit or exec that another thread's fatal signal has overtaken. */
void fatal_signal_die_if_due(void);
