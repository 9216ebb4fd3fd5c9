#include "control/command_lock.h"

#include <pthread.h>

#include "os/signal_mask.h"
#include "profilers/backends.h"
#include "util/lock.h"
#include "util/self.h"

enum { TIMEOUT_SECONDS = 30 };

static struct lock lock;
static _Thread_local bool holding;

void command_lock_take(void)
{
    lock_take(&lock);
    holding = true;
}

void command_lock_release(void)
{
    holding = false;
    lock_release(&lock);
}

/* It waits a second at a time, so that time spent stopped or suspended counts as one at most. */
static bool lock_with_timeout(void)
{
    for (int second = 0; second < TIMEOUT_SECONDS; second++)
        if (lock_take_within(&lock, SECOND))
            return true;
    return false;
}

/* A write past "ulimit -f" raises a signal that would end the program. */
static void discard_own_signal(const struct saved_state *saved, int signal)
{
    sigset_t set;
    if (sigismember(&saved->pending, signal) || sigpending(&set) != 0 || !sigismember(&set, signal))
        return;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigtimedwait(&set, NULL, &(struct timespec){0});
}

static void restore_thread(const struct saved_state *saved)
{
    discard_own_signal(saved, SIGXFSZ);
    self_leave();
    pthread_setcancelstate(saved->cancel_state, NULL);
    signal_mask(SIG_SETMASK, &saved->mask, NULL);
    errno = saved->saved_errno;
    NOTIFY_BACKENDS(agent_work, false);
}

bool command_lock_enter(struct saved_state *saved)
{
    if (holding)
        return false;
    NOTIFY_BACKENDS(agent_work, true);
    sigset_t all;
    sigfillset(&all);
    saved->saved_errno = errno;
    signal_mask(SIG_BLOCK, &all, &saved->mask);
    sigpending(&saved->pending);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancel_state);
    self_enter();
    holding = lock_with_timeout();
    if (!holding)
        restore_thread(saved);
    return holding;
}

void command_lock_leave(const struct saved_state *saved)
{
    command_lock_release();
    restore_thread(saved);
}
