#include "os/unloading.h"

#include "util/lock.h"

#define GENERATION_STEP ((uint64_t)1 << 48)

_Atomic uint64_t code_generation;

/* A closer is an unmapper until the real dlclose() returns. */
static _Atomic int closers, unmappers, readers;
static _Thread_local int own_closes;

static void (*_Atomic listener)(void);

void unloading_on_next_generation(void (*forget)(void))
{
    listener = forget;
}

void unloading_next_generation(void)
{
    code_generation += GENERATION_STEP;
    if (listener)
        listener();
}

void unloading_begin(void)
{
    int saved_errno = errno;
    own_closes++;
    closers++;
    unmappers++;
    unloading_next_generation();
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + SECOND;
    for (int seen = readers; seen > 0 && futex_wait(&readers, seen, deadline);)
        seen = readers;
    futex_wake(&readers); /* the next closer that waits */
    errno = saved_errno;
}

void unloading_end(void (*catch_up)(void))
{
    unloading_next_generation();
    unmappers--;
    own_closes--;
    catch_up();
    closers--;
}

bool unloading_in_progress(void)
{
    return closers > 0;
}

bool unloading_hold_off(void)
{
    readers++;
    if (unmappers == 0)
        return true;
    unloading_allow();
    return false;
}

void unloading_allow(void)
{
    if (--readers == 0 && unmappers > 0)
        futex_wake(&readers);
}

void unloading_after_fork(void)
{
    closers = unmappers = own_closes;
    readers = 0;
}
