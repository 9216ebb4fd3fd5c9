/* A signal for the agent's timers that the program can't have a use for.
 *
 * glibc keeps signal 33 to apply setuid() to every thread. Its functions refuse to block it, wait
 * for it or change its handler, so it is open in every thread without any hook. glibc's own handler
 * ignores what a timer sends; the agent's passes on everything else.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum { RESERVED_SIGNAL = 33 };

/* What the rt_sigaction system call takes. */
struct kernel_sigaction {
    void (*handler)(int number, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Gets the signals of timers and of descriptors, on the alternate stack and with every signal
 * blocked. It need not keep errno. */
typedef void reserved_handler(const siginfo_t *info, ucontext_t *context);

/* Installs the handler, for good: a signal may be pending at any time. Call it again from time to
 * time, since glibc installs its own along with the first thread. */
bool reserved_signal_take(reserved_handler *handler);

/* Discards those that wait for the calling thread, and so would outlive an exec. */
void reserved_signal_discard(void);

/* An exec resets a handler, but leaves an ignored signal ignored. So if this one was, as after
 * posix_spawn(), it is again until the next reserved_signal_take(). Safe in a child of vfork. */
void reserved_signal_before_exec(void);

/* The program's own rt_sigaction for this signal, which must not bring the default action back.
 * False if the agent has not taken the signal, and the call should go to the kernel. */
bool reserved_signal_exchange(const struct kernel_sigaction *action, struct kernel_sigaction *old);

/* Adds the signal to a set, or takes it out, which glibc's functions refuse to do. */
void reserved_signal_put(sigset_t *set, bool member);

/* Each architecture has a file for these two. */

/* Adds what the kernel needs to return from a handler. */
void kernel_sigaction_complete(struct kernel_sigaction *action);

/* False on a thread that has replaced glibc's thread pointer, as Go does without cgo. */
bool thread_has_glibc_storage(void);
