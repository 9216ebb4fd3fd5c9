#include "heap/common.h"

#include "base/lock.h"

_Atomic uint64_t heap_losses[LOSS_KINDS];

static struct lock lock;
static pid_t owner;
static _Thread_local volatile bool holding;

static bool wait_for_holder(void)
{
    if (getpid() != owner)
        return false;
    lock_take(&lock);
    return true;
}

bool heap_lock(void)
{
    if (holding)
        return false;
    self_enter();
    holding = true;
    if (lock_try(&lock) || wait_for_holder())
        return true;
    holding = false;
    self_leave();
    return false;
}

void heap_unlock(void)
{
    lock_release(&lock);
    holding = false;
    self_leave();
}

void heap_common_begin(void)
{
    lock.state = LOCK_FREE;
    owner = getpid();
    for (size_t i = 0; i < LOSS_KINDS; i++)
        heap_losses[i] = 0;
}
