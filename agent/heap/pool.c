#include "heap/pool.h"

#include "heap/blocks.h"
#include "heap/heap.h"
#include "heap/tracker.h"

static struct block_table blocks;

void heap_pool_freed(void *block)
{
    if (!block || !tracker_has_begun() || !heap_lock())
        return;
    struct live_block taken = blocks_take(&blocks, block);
    heap_unlock();
    if (taken.site != SITE_NONE)
        account_free(taken, tracker_mode() != HEAP_OFF && account_is_last(block));
}

static bool put(void *block, struct live_block live)
{
    if (!heap_lock())
        return false;
    bool placed = blocks_put(&blocks, block, live);
    heap_unlock();
    return placed;
}

void heap_pool_allocated(void *block, uint64_t size)
{
    /* A pool that is reset as a whole hands its blocks out again without having freed them. */
    heap_pool_freed(block);
    struct heap_thread *thread = block && tracker_mode() != HEAP_OFF ? account_enter() : NULL;
    if (!thread)
        return;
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
}
