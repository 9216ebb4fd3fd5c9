/* Standing in for a signal's default action, unseen by the program.
 *
 * The agent's handler takes only the place of SIG_DFL, and the hooks go on showing that. A handler
 * of the program's, or SIG_IGN, goes to the kernel. So the kernel alone knows who has a signal now,
 * and nothing here needs a lock. Two kinds of handler are wrapped, because the default would return
 * behind the hooks: those with SA_RESETHAND, and SIGABRT's, which abort() resets.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* From now on, `handler` runs in place of the default action. */
void disposition_take(int signal, signal_handler *handler);
void disposition_release(int signal);

/* The handler that disposition_take() was given, or NULL. */
signal_handler *disposition_wanted_by(int signal);

enum signal_owner { OWNER_AGENT, OWNER_DEFAULT, OWNER_IGNORED, OWNER_PROGRAM };
enum signal_owner disposition_owner(int signal);

/* Whether the program's last word on a wanted signal was SIG_DFL. It makes no system call. */
bool disposition_stands_in(int signal);

/* Whether the program has ever given up a handler for it. */
bool disposition_was_handled(int signal);

/* Puts the real default in the kernel, for a process that is about to die. */
void disposition_reset(int signal);

/* What sigaction() does for a wanted signal, as the program should see it. */
int disposition_exchange(int signal, const struct sigaction *action, struct sigaction *old);
