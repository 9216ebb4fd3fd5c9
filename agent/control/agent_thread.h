/* The control thread: the only thread that the agent adds, with every signal blocked.
 *
 * It gets out of the way when it has to. It leaves for the length of a call that needs a process
 * with one thread, and for good once the program's own threads have all ended.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/failure.h"

/* These need the command lock, on a thread that has every signal blocked. */
bool agent_thread_start(struct failure *failure);
void agent_thread_dismiss(void); /* asks it to end, and doesn't wait */
void agent_thread_after_fork(void);

/* Says that the calling thread is the program's first, whose end the control thread must notice. */
void agent_thread_watch_main(void);

/* For an attach, which never runs on that thread: has it look now and then instead. */
void agent_thread_watch_by_polling(void);

/* The rest is called without the lock. */

/* Safe in a signal handler. */
bool agent_thread_wake(void);

/* Ends the thread and waits until the kernel has forgotten it; and brings it back. They nest, keep
 * errno, and clients wait meanwhile. Call the second only if the first returned true. */
bool agent_thread_park(void);
void agent_thread_unpark(void);

/* Has the thread call a function under the lock. False if there is no thread to do it; true once it
 * is done, or after the timeout. */
bool agent_thread_call(void (*function)(void), uint64_t timeout);
