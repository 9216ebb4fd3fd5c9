/* A lock for short work inside hooks. Unlike a pthread mutex, the child of a fork may simply zero
 * it. Hold it only inside self_enter(), so that a signal handler that allocates can't wait on its
 * own thread. */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/arch.h"
#include "util/clock.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_WAITED_FOR };

struct lock {
    _Atomic int state;
};

static inline void futex_call(_Atomic int *word, int operation, int value,
                              const struct timespec *limit)
{
    arch_syscall(SYS_futex, (long)word, operation, value, (long)limit);
}

/* Sleeps while the word has this value. False once CLOCK_MONOTONIC has passed the deadline. */
static inline bool futex_wait(_Atomic int *word, int value, uint64_t deadline)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now >= deadline)
        return false;
    struct timespec limit = clock_timespec(deadline - now);
    futex_call(word, FUTEX_WAIT_PRIVATE, value, &limit);
    return true;
}

static inline void futex_wake(_Atomic int *word)
{
    futex_call(word, FUTEX_WAKE_PRIVATE, 1, NULL);
}

static inline bool lock_try(struct lock *lock)
{
    int expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->state, &expected, LOCK_HELD);
}

static inline void lock_take(struct lock *lock)
{
    if (lock_try(lock))
        return;
    while (atomic_exchange(&lock->state, LOCK_WAITED_FOR) != LOCK_FREE)
        futex_call(&lock->state, FUTEX_WAIT_PRIVATE, LOCK_WAITED_FOR, NULL);
}

static inline void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_WAITED_FOR)
        futex_wake(&lock->state);
}

/* For a lock whose holder may have stopped for ever. False if the time has run out. */
static inline bool lock_take_within(struct lock *lock, uint64_t nanoseconds)
{
    if (lock_try(lock))
        return true;
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + nanoseconds;
    bool taken = false;
    do
        taken = atomic_exchange(&lock->state, LOCK_WAITED_FOR) == LOCK_FREE;
    while (!taken && futex_wait(&lock->state, LOCK_WAITED_FOR, deadline));
    return taken;
}
