#include "profilers/heap/pool.h"

#include "profilers/heap/blocks.h"
#include "profilers/heap/tracker.h"
#include "unwind/tables.h"

static struct block_table blocks;

void pool_freed(void *block)
{
    if (!block || !tracker_has_begun() || !tables_lock())
        return;
    struct live_block taken = blocks_take(&blocks, block);
    tables_unlock();
    if (taken.site != SITE_NONE)
        account_free(taken, tracker_mode() != HEAP_OFF && account_is_last(block));
}

static bool put(void *block, struct live_block live)
{
    if (!tables_lock())
        return false;
    bool placed = blocks_put(&blocks, block, live);
    tables_unlock();
    return placed;
}

void pool_allocated(void *block, size_t size)
{
    /* A pool that is reset as a whole hands its blocks out again without having freed them. */
    pool_freed(block);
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
