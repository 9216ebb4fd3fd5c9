/* Keeping callgrind's idea of signal handlers in step with the program.
 *
 * Callgrind has a stack of the handlers that each thread is in, and aborts the program if one
 * returns that isn't on top, or if the stack gets ten deep. It goes wrong in three ways:
 *
 *   - Switching instrumentation empties the stack of every thread.
 *   - It takes a handler on a higher alternate stack for one that has been left by longjmp.
 *   - With instrumentation off it doesn't see a handler being left by longjmp or by cancellation.
 *
 * So every handler runs inside a guard. In the first two cases the guard takes its signal once
 * more, and returns through the first frame from inside the second. In the third it empties the
 * stacks in time, by switching on and off.
 */
#pragma once

#include <stdbool.h>

#include "profilers/backend.h"

/* Guards the handlers that exist, and all later ones. */
void handlers_guard(void);

/* Switches instrumentation, which also zeroes the costs. */
void handlers_switch_instrumentation(bool on);

/* Do what sigaction() and the likes of signal() do, and guard the handler. `set` must not change
 * the signal mask. */
int handlers_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old);
sighandler_t handlers_signal(signal_setter *set, int signal, sighandler_t handler);

/* Two ways in which a thread can end inside a handler. */
void handlers_before_cancel(void);
void handlers_thread_ending(void);
