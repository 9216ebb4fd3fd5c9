#include "os/unloading.h"

#include "util/lock.h"

#define GENERATION_STEP ((uint64_t)1 << 48)
#define WAIT_LIMIT_NS 1000000000

_Atomic uint64_t code_generation;

static _Atomic int closers, readers;
static _Thread_local int own_closes;

void unloading_next_generation(void)
{
    code_generation += GENERATION_STEP;
}

void unloading_begin(void)
{
    int saved_errno = errno;
    own_closes++;
    closers++;
    unloading_next_generation();
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + WAIT_LIMIT_NS;
    for (int seen = readers; seen > 0 && futex_wait(&readers, seen, deadline);)
        seen = readers;
    futex_wake(&readers); /* the next closer that waits */
    errno = saved_errno;
}

void unloading_end(void)
{
    unloading_next_generation();
    closers--;
    own_closes--;
}

bool unloading_in_progress(void)
{
    return closers > 0;
}

bool unloading_hold_off(void)
{
    readers++;
    if (closers == 0)
        return true;
    unloading_allow();
    return false;
}

void unloading_allow(void)
{
    if (--readers == 0 && closers > 0)
        futex_wake(&readers);
}

void unloading_after_fork(void)
{
    closers = own_closes;
    readers = 0;
}
