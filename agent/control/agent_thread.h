/* The control thread: the only thread that the agent adds. It is a raw thread, so glibc doesn't
 * count it, and the process ends with the program's last one.
 *
 * It leaves for the length of a call that needs a process with one thread or that drops a
 * privilege. The thread that comes back is confined as its maker is.
 */
#pragma once

#include <stdint.h>

#include "util/failure.h"

/* These need the command lock. A new thread does nothing for `delay` nanoseconds, which may be
 * NEVER, unless it is woken or a client connects. So a short process never waits for the lock. */
bool agent_thread_start(uint64_t delay, struct failure *failure);
void agent_thread_dismiss(void); /* asks it to end, and doesn't wait */
void agent_thread_after_fork(void);

/* The rest is called without the lock. */

/* Safe in a signal handler. */
bool agent_thread_wake(void);

/* Ends the thread and waits until the kernel has forgotten it; and brings it back. They nest, keep
 * errno, and clients wait meanwhile. Call the second only if the first returned true. */
bool agent_thread_park(void);
void agent_thread_unpark(void);

/* Has the thread call a function under the lock. False if there is no thread to do it; true once it
 * is done, or after the timeout. It needs little stack, and is safe in a signal handler. */
bool agent_thread_call(void (*function)(void), uint64_t timeout);
