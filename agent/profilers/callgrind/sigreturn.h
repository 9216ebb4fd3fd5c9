/* The steps of handlers.c that depend on the architecture. */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* The arguments that a handler got, which point into its signal frame. */
struct signal_frame {
    int signal;
    siginfo_t *info;
    ucontext_t *context;
};

typedef void signal_action(int signal, siginfo_t *info, void *context);

/* If the signal came just as this action was to begin, the context that it will get; or NULL. */
ucontext_t *interrupted_action(const struct signal_frame *frame, signal_action *action);

/* Zeroes the lock and returns from the signal, from any stack. It is one basic block, within which
 * valgrind runs no other thread. */
_Noreturn void unlock_and_sigreturn(_Atomic pid_t *lock, const struct signal_frame *frame);

/* Unblocks signals on another stack, again and again, until a handler doesn't return. On the way it
 * runs one block with the stack pointer inside the frame, which makes callgrind forget the calls
 * below. It would take them for the callers of the next handler. */
_Noreturn void await_signal(const sigset_t *set, void *stack_top, const struct signal_frame *frame);
