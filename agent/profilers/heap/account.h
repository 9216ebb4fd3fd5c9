/* Counting allocations and frees at their sites: what the exact and the sampled mode share. */
#pragma once

#include "profilers/heap/foreign_frees.h"
#include "profilers/heap/thread_state.h"
#include "util/self.h"

/* A block that was taken out of a table of live blocks. */
struct live_block {
    uint32_t site; /* SITE_NONE if it wasn't there */
    bool sampled;
    struct weight weight;
};

/* While a thread is marked, its signal handlers' allocations aren't counted, and the agent doesn't
 * follow their forks. Before that, a handler may fork, and in the child heap_thread starts anew. */
ALWAYS_INLINE void account_mark_thread(void)
{
    self_set_hook_state(SELF_IN_HOOK);
    atomic_signal_fence(memory_order_seq_cst);
}

/* With the thread's record, this also opens the exact mode's fast path to it. */
ALWAYS_INLINE void account_leave_ready(struct heap_thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    self_set_hook_state(thread);
}

ALWAYS_INLINE void account_leave(void)
{
    account_leave_ready(NULL);
}

/* For a hook that finds a hook's mark. Either a signal handler has called it, or one has jumped out
 * of the other hook, which is then cleared away. Returns whether it was. */
bool account_recover(void);

/* Returns the calling thread if its allocation should count. Then call account_leave() too. */
ALWAYS_INLINE struct heap_thread *account_enter(void)
{
    if (self_at_work())
        return NULL;
    if (UNLIKELY(self_get_hook_state() == SELF_IN_HOOK) && !account_recover()) {
        heap_losses[LOST_IN_HANDLER]++;
        return NULL;
    }
    account_mark_thread();
    struct heap_thread *thread = thread_current();
    if (UNLIKELY(!thread)) {
        account_leave();
        heap_losses[LOST_ALLOCATION]++;
    }
    return thread;
}

/* All of account_allocation() but the level. */
ALWAYS_INLINE void account_add(struct heap_thread *thread, struct site *site, void *block,
                               struct weight weight)
{
    level_before_change(site);
    site->allocated.blocks += weight.blocks;
    site->allocated.bytes += weight.bytes;
    thread->allocated.blocks += weight.blocks;
    thread->allocated.bytes += weight.bytes;
    thread->last_block = block;
}

ALWAYS_INLINE void account_allocation(struct heap_thread *thread, struct site *site, void *block,
                                      struct weight weight)
{
    account_add(thread, site, block, weight);
    level_rise(&thread->share, weight.bytes);
}

/* All of account_free() but the level, for a site from thread_site_for_free(). */
ALWAYS_INLINE void account_remove(struct site *site, struct weight weight, bool temporary)
{
    level_before_change(site);
    site->freed.blocks += weight.blocks;
    site->freed.bytes += weight.bytes;
    site->temporary += weight.blocks * temporary;
}

/* `temporary` need only be right if the block is the calling thread's own. */
ALWAYS_INLINE void account_free(struct live_block block, bool temporary)
{
    struct heap_thread *thread = heap_thread;
    struct site *site = thread ? thread_site_for_free(thread, block.site) : NULL;
    if (UNLIKELY(!site)) {
        foreign_free_count(block.site, block.weight);
        return;
    }
    level_fall(&thread->share, block.weight.bytes);
    account_remove(site, block.weight, temporary);
}

ALWAYS_INLINE bool account_is_last(const void *block)
{
    return heap_thread && heap_thread->last_block == block;
}

/* For a realloc, at one of the calling thread's sites, that made a block larger. */
ALWAYS_INLINE void account_regrowth(uint32_t site, uint64_t old_size, uint64_t size)
{
    struct regrowth *regrowth = &site_chunk(site)->regrowth[site % SITE_CHUNK];
    site_identity(site)->has_regrowth = true;
    regrowth->count++;
    regrowth->from_bytes += old_size;
    regrowth->to_bytes += size;
}

/* For a block that was counted, but found no place in a table: it can't be followed any further. */
void account_lost_block(uint32_t site, struct weight weight);
