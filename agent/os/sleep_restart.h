/* Going on with a sleep that the agent's signal ended.
 *
 * A timer's signal is sent on the way back to user mode, so it wakes no thread. But the kernel also
 * wakes a thread for its own ends, such as to drop an ignored SIGCHLD, and then restarts the call
 * unless a handler has run. If a tick is due at that moment, the call fails with EINTR instead.
 *
 * For poll(), nanosleep() and timed futex waits, the kernel keeps what it needs for the restart
 * until some handler returns. So the agent's handler leaves without returning, and asks for the
 * restart. That still fails with EINTR if a handler of the program's has run, as it should.
 *
 * For select(), ppoll(), pause() and their like, the kernel would just repeat the call, and leaves
 * no sign of whether another handler has run. So they are repeated only in a program that has none.
 *
 * Each architecture has a file for this.
 */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

bool sleep_can_restart(const ucontext_t *context);

/* Whether the thread has just got EINTR from a call of the second kind. */
bool sleep_can_repeat(const ucontext_t *context);

/* Makes the handler return into that call. */
void sleep_repeat(ucontext_t *context);

/* In place of the handler's return. */
_Noreturn void sleep_restart(const ucontext_t *context);
