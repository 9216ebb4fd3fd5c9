#include "unwind/tables.h"

#include "os/slow_path.h"
#include "unwind/stacks.h"
#include "util/lock.h"

#define WAIT_LIMIT (2 * SECOND)

static bool ready;
static struct lock lock;
static pid_t owner;
static _Atomic bool holder_is_stuck;
static _Thread_local unsigned holds;

static void wait_for_holder(void *unused)
{
    (void)unused;
    if (getpid() != owner || holder_is_stuck)
        return;
    holds = lock_take_within(&lock, WAIT_LIMIT);
    holder_is_stuck = holds == 0;
}

bool tables_lock(void)
{
    slow_path_enter();
    if (holds > 0 || lock_try(&lock))
        holds++;
    else
        slow_path_call(wait_for_holder, NULL);
    if (holds > 0)
        return true;
    slow_path_leave();
    return false;
}

void tables_unlock(void)
{
    if (--holds == 0) {
        atomic_store_explicit(&holder_is_stuck, false, memory_order_relaxed);
        lock_release(&lock);
    }
    slow_path_leave();
}

bool tables_begin(void)
{
    if (ready)
        return true;
    lock.state = LOCK_FREE;
    holder_is_stuck = false;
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
