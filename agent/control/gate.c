#include "control/gate.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/self.h"
#include "base/signal_mask.h"
#include "callgrind/callgrind.h"
#include "cpu/cpu.h"

enum { PATIENCE_SECONDS = 120, PATIENCE_WHILE_LOADING_SECONDS = 3 };

static struct lock lock;
static _Atomic bool holder_is_loading;
static _Thread_local bool holding;

bool futex_wait(_Atomic int *word, int value, uint64_t deadline)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now >= deadline)
        return false;
    struct timespec limit = clock_timespec(deadline - now);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &limit);
    return true;
}

void futex_wake(_Atomic int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void gate_lock(void)
{
    lock_take(&lock);
    holding = true;
}

void gate_unlock(void)
{
    holding = false;
    lock_release(&lock);
}

void gate_set_loading(bool loading)
{
    holder_is_loading = loading;
}

static bool lock_patiently(void)
{
    int expected = LOCK_FREE;
    if (atomic_compare_exchange_strong(&lock.state, &expected, LOCK_HELD))
        return true;
    /* Counts its own waits, so that time spent stopped or suspended costs one at most. */
    int waits = 0, waits_while_loading = 0;
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + SECOND;
    while (atomic_exchange(&lock.state, LOCK_WAITED_FOR) != LOCK_FREE) {
        if (futex_wait(&lock.state, LOCK_WAITED_FOR, deadline))
            continue;
        waits_while_loading = holder_is_loading ? waits_while_loading + 1 : 0;
        if (++waits == PATIENCE_SECONDS || waits_while_loading == PATIENCE_WHILE_LOADING_SECONDS)
            return false;
        deadline = clock_read(CLOCK_MONOTONIC) + SECOND;
    }
    return true;
}

/* A write past "ulimit -f" raises a signal that would end the program. */
static void discard_own_signal(const struct visit *visit, int signal)
{
    sigset_t set;
    if (sigismember(&visit->pending, signal) || sigpending(&set) != 0 || !sigismember(&set, signal))
        return;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigtimedwait(&set, NULL, &(struct timespec){0});
}

static void restore_thread(const struct visit *visit)
{
    discard_own_signal(visit, SIGXFSZ);
    self_leave();
    pthread_setcancelstate(visit->cancel_state, NULL);
    signal_mask(SIG_SETMASK, &visit->mask, NULL);
    errno = visit->saved_errno;
    callgrind_set_apart(false);
}

bool gate_enter(struct visit *visit)
{
    if (holding)
        return false;
    callgrind_set_apart(true);
    sigset_t all;
    sigfillset(&all);
    cpu_spare_signal(&all);
    visit->saved_errno = errno;
    signal_mask(SIG_BLOCK, &all, &visit->mask);
    sigpending(&visit->pending);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit->cancel_state);
    self_enter();
    holding = lock_patiently();
    if (!holding)
        restore_thread(visit);
    return holding;
}

void gate_leave(const struct visit *visit)
{
    gate_unlock();
    restore_thread(visit);
}
