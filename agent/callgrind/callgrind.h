/* What the rest of the agent may ask of valgrind, beside the struct backend. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Under any of its tools. Always false in a build without its headers. */
bool callgrind_under_valgrind(void);

/* Whether this thread works for the agent from now on, so that callgrind shouldn't count it. Calls
 * don't nest. The control thread calls it each time it wakes, since a start undoes it. */
void callgrind_set_apart(bool apart);

/* Do what sigaction() and the likes of signal() do. Under callgrind, handlers are also guarded, as
 * handlers.h describes. `set` must not change the signal mask. */
typedef sighandler_t signal_setter(int signal, sighandler_t handler);
int callgrind_sigaction(int signal, const struct sigaction *action, struct sigaction *old);
sighandler_t callgrind_signal(signal_setter *set, int signal, sighandler_t handler);

/* Two ways in which a thread can end inside a handler. */
void callgrind_before_cancel(void);
void callgrind_thread_ending(void);
