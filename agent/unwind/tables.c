#include "unwind/tables.h"

#include "unwind/stacks.h"
#include "util/lock.h"
#include "util/self.h"

static bool ready;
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

bool tables_lock(void)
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

void tables_unlock(void)
{
    lock_release(&lock);
    holding = false;
    self_leave();
}

bool tables_begin(void)
{
    if (ready)
        return true;
    lock.state = LOCK_FREE;
    owner = getpid();
    stacks_begin();
    return ready = rules_begin();
}

void tables_after_fork(void)
{
    bool was_ready = ready;
    ready = false;
    if (was_ready)
        tables_begin();
}
