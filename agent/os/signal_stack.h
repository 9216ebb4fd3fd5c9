/* The stacks that the agent keeps for each thread, so that its signals need none of the program's.
 *
 * One is the thread's alternate signal stack, unless the program has set its own. That one may be
 * small, so a handler with much to do moves on to the second, the work stack.
 *
 * Only a thread itself can set its alternate stack. One that began before signal_stacks_enable()
 * gets it with its first signal. All of this is safe in a signal handler.
 */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "os/thread_registry.h"

/* Each thread's stacks take two of the mappings that the kernel allows a process. */
enum { SIGNAL_STACK_THREADS_MAX = 4096 };

/* From now on new threads get stacks. So does the caller, unless it is the control thread. */
void signal_stacks_enable(void);

/* For the calling thread, if stacks are enabled. */
void signal_stack_install(struct thread_record *self);

/* The same in a signal handler, whose return would undo it. */
void signal_stack_install_on_return(struct thread_record *self, ucontext_t *context);

/* The top of the calling thread's work stack, or NULL. Use it only with every signal blocked. */
void *signal_work_stack(struct thread_record *self);

/* sigaltstack(), as the program would see it alone. `call` is the real one. */
int signal_stack_exchange(int (*call)(const stack_t *, stack_t *), const stack_t *wanted,
                          stack_t *old);

/* A handler on a small alternate stack of the program's may leave no room for a second signal. So
 * the agent's waits while such a handler runs. Returns the action to install: the same, or `copy`.
 */
const struct sigaction *signal_stack_protect_handler(const struct sigaction *action,
                                                     struct sigaction *copy);
void signal_stack_hide_protection(struct sigaction *action);

/* A handler that leaves by longjmp() or an exception unblocks its own signal, but knows nothing of
 * the agent's. Call this after the program has unblocked signals, with the mask from before. */
void signal_stack_end_protection(const sigset_t *blocked);
