#include "profilers/heap/pool.h"

#include "profilers/heap/blocks.h"
#include "profilers/heap/tracker.h"
#include "util/lock.h"

static struct block_table blocks;

/* Not the tables' lock, whose system calls would cost a pool too much. So a signal handler may
 * interrupt its holder or jump away, and then pools go uncounted rather than hang. */
static struct lock lock;
static _Atomic bool holder_is_stuck;
static _Thread_local volatile bool holding;

static bool lock_blocks(void)
{
    if (holding)
        return false;
    holding = true;
    bool locked = lock_take_within(&lock, holder_is_stuck ? 0 : 2 * SECOND);
    if (holder_is_stuck == locked)
        holder_is_stuck = !locked;
    holding = locked;
    return locked;
}

static void unlock_blocks(void)
{
    lock_release(&lock);
    holding = false;
}

void pool_freed(void *block)
{
    if (!block || !tracker_is_following() || !lock_blocks())
        return;
    struct live_block taken = blocks_take(&blocks, block);
    unlock_blocks();
    if (taken.site != SITE_NONE)
        account_free(taken, tracker_mode() != HEAP_OFF && account_is_last(block));
}

static bool put(void *block, struct live_block live)
{
    if (!lock_blocks())
        return false;
    bool placed = blocks_put(&blocks, block, live);
    unlock_blocks();
    return placed;
}

void pool_allocated(void *block, size_t size)
{
    /* A pool that is reset as a whole hands its blocks out again without having freed them. */
    pool_freed(block);
    struct heap_thread *thread = block && tracker_mode() != HEAP_OFF ? account_enter() : NULL;
    if (!thread)
        return;
    rules_keep_for_ever();
    struct live_block live = {
        thread_find_site(thread, CALLER(), size_class_of(size)), false, {1, size}};
    if (live.site != SITE_NONE) {
        account_allocation(thread, site_at(live.site), block, live.weight);
        if (!put(block, live))
            account_lost_block(live.site, live.weight);
    }
    account_leave();
}

void pool_forget(void)
{
    blocks = (struct block_table){0};
    lock.state = LOCK_FREE;
}
