/* The signals that the agent handles: some run a verb, and some save the last phase.
 *
 * It takes only the place of the default action, and the hooks go on showing that action to the
 * program. A handler of the program's, or SIG_IGN, goes straight to the kernel. So the kernel alone
 * knows who has a signal now, and nothing here needs a lock.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "util/text.h"

/* Reads the settings, and takes those signals that are free. */
void signals_take(void);
void signals_release(void);

/* Whether the hooks have to call signals_exchange() for this signal. */
bool signals_wanted(int signal);

/* Does what sigaction() does, as the program should see it. */
int signals_exchange(int signal, const struct sigaction *action, struct sigaction *old);

/* The handler that the program should see in place of this one. */
sighandler_t signals_visible_handler(sighandler_t handler);

/* Takes a signal again if SA_RESETHAND has restored the default behind the hooks. */
void signals_retake(int signal);

/* Runs the verbs of the signals that came, in their order. Needs the command lock. */
void signals_run_queued(void);
void signals_after_fork(void);

/* If a fatal signal is waiting for the last phase to be saved, dies by it. */
void signals_die_if_due(void);

/* Adds a member for each signal that runs a verb, and a sentence for each that can't. */
void signals_describe(struct text *members, struct text *sentences);
