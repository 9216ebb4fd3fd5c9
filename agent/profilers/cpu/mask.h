/* Keeping SIGPROF open in every thread.
 *
 * The kernel sends a tick to the thread that used the CPU, but if that thread blocks it, to any
 * other: its time would be missed, and a sleeping thread would wake with EINTR. So a thread of the
 * program's that blocks the signal only seems to, and the control thread opens it.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "util/lock.h"

/* Holds a lock until the end of the block, with every signal blocked, since the program may call
 * sigaction from a handler. */
#define MASKED_LOCK(lock) \
    __attribute__((cleanup(masked_lock_release))) struct masked_lock held = masked_lock_take(lock)

struct masked_lock {
    struct lock *lock;
    sigset_t mask;
};

struct masked_lock masked_lock_take(struct lock *lock);
void masked_lock_release(struct masked_lock *held);

/* Blocks SIGPROF on this thread if it seemed blocked: the signal is now the program's. */
void mask_make_real(void);

/* Returns once the control thread blocks SIGPROF. The profiler's handler must still be in place,
 * and pass each signal to mask_handle_request(), which says whether it was this request. */
void mask_close_control_thread(void);
bool mask_handle_request(const siginfo_t *info, void *context);

/* Waits a little for the control thread to have the signal open, or blocked. False if it hasn't. */
bool mask_await_control_thread(bool open);

bool mask_on_control_thread(void);
void mask_after_fork(void);
