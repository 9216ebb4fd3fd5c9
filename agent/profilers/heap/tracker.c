#include "profilers/heap/tracker.h"

#include "profilers/heap/exact.h"
#include "profilers/heap/hooks.h"
#include "profilers/heap/pool.h"
#include "profilers/heap/sampled.h"
#include "profilers/heap/shadow.h"
#include "profilers/heap/verify.h"
#include "unwind/tables.h"

_Atomic enum heap_mode tracker_direct_mode;

static _Atomic enum heap_mode mode;
static _Atomic bool has_begun, is_checking, exact_was_used, sampled_was_used;

struct mark tracker_mark(void)
{
    return (struct mark){heap_thread ? heap_thread->allocated.blocks : 0, sampled_countdown};
}

struct counted {
    bool here;     /* and not by a hook inside the real call */
    uint32_t site; /* in exact mode */
};

static struct counted count_allocation(struct mark mark, void *block, size_t size,
                                       struct caller caller)
{
    struct mark now = tracker_mark();
    /* After a sample inside, the countdown may be what it was by chance. */
    if (block && mode == HEAP_SAMPLED && now.countdown == mark.countdown &&
        now.allocations == mark.allocations) {
        sampled_allocated(block, size, caller);
        return (struct counted){true, SITE_NONE};
    }
    uint32_t site = SITE_NONE;
    if (block && mode == HEAP_EXACT &&
        (now.allocations == mark.allocations || !account_is_last(block)))
        site = exact_allocated(block, size, caller);
    if (is_checking && site != SITE_NONE)
        verify_stack(site, caller);
    return (struct counted){site != SITE_NONE, site};
}

bool tracker_allocated(struct mark mark, void *block, size_t size, struct caller caller)
{
    return count_allocation(mark, block, size, caller).here;
}

static struct live_block take(void *block)
{
    struct live_block taken = {0};
    if (block && exact_was_used)
        taken = shadow_take(block);
    if (block && sampled_was_used && taken.site == SITE_NONE)
        taken = sampled_take(block);
    return taken;
}

static bool is_temporary(const void *block, struct live_block taken)
{
    return mode != HEAP_OFF && account_is_last(block) && (!taken.sampled || sampled_was_last());
}

void tracker_freeing(void *block)
{
    struct live_block taken = take(block);
    if (taken.site != SITE_NONE)
        account_free(taken, is_temporary(block, taken));
}

struct resize tracker_before_resize(void *block)
{
    struct live_block taken = take(block);
    return (struct resize){tracker_mark(), block, taken, is_temporary(block, taken)};
}

static void put_back(void *block, struct live_block taken)
{
    if (!(taken.sampled ? sampled_put(block, taken)
                        : shadow_put(block, taken.site, taken.weight.bytes)))
        account_lost_block(taken.site, taken.weight);
}

void tracker_after_resize(const struct resize *resize, void *block, size_t size,
                          struct caller caller)
{
    struct live_block old = resize->old;
    if (old.site != SITE_NONE && !block && size != 0)
        put_back(resize->block, old);
    else if (old.site != SITE_NONE)
        account_free(old, resize->temporary);
    uint32_t site = count_allocation(resize->mark, block, size, caller).site;
    if (site != SITE_NONE && old.site != SITE_NONE && !old.sampled && size > old.weight.bytes)
        account_regrowth(site, old.weight.bytes, size);
}

static void *general_malloc(size_t size)
{
    struct mark mark = tracker_mark();
    void *block = real.hot.malloc(size);
    tracker_allocated(mark, block, size, CALLER());
    return block;
}

static void *general_calloc(size_t count, size_t size)
{
    struct mark mark = tracker_mark();
    void *block = real.hot.calloc(count, size);
    tracker_allocated(mark, block, count * size, CALLER());
    return block;
}

static void *general_realloc(void *old, size_t size)
{
    struct resize resize = tracker_before_resize(old);
    void *block = real.hot.realloc(old, size);
    tracker_after_resize(&resize, block, size, CALLER());
    return block;
}

static void general_free(void *block)
{
    tracker_freeing(block);
    real.hot.free(block);
}

const struct hot_calls general_calls = {general_malloc, general_calloc, general_realloc,
                                        general_free};

/* A mode's own hooks know only its own table of blocks, and count on not being nested: which is
 * true of any malloc, but of calloc and realloc only in the allocators that we know. */
static struct hot_calls fastest_calls(void)
{
    struct hot_calls calls = general_calls;
    const struct hot_calls *own = exact_was_used ? &exact_calls : &sampled_calls;
    if (is_checking || (exact_was_used && sampled_was_used))
        return calls;
    if (mode == HEAP_OFF)
        return (struct hot_calls){real.hot.malloc, real.hot.calloc, calls.realloc, calls.free};
    calls.malloc = own->malloc;
    calls.free = own->free;
    return real.never_nests ? *own : calls;
}

static bool begin(void)
{
    level_begin();
    heap_threads_begin();
    sites_begin();
    return tables_begin();
}

bool tracker_set_mode(enum heap_mode wanted, bool checking)
{
    if (!has_begun && !begin())
        return false;
    has_begun = true;
    if (wanted == HEAP_EXACT && !exact_was_used && !shadow_begin(real.is_glibc))
        return false;
    tracker_direct_mode = HEAP_OFF;
    hooks_route(&general_calls);
    exact_was_used |= wanted == HEAP_EXACT;
    sampled_was_used |= wanted == HEAP_SAMPLED;
    is_checking = checking;
    mode = wanted;
    struct hot_calls calls = fastest_calls();
    hooks_route(&calls);
    if (calls.calloc == exact_calls.calloc || calls.calloc == sampled_calls.calloc)
        tracker_direct_mode = wanted;
    return true;
}

enum heap_mode tracker_mode(void)
{
    return mode;
}

bool tracker_has_begun(void)
{
    return has_begun;
}

static void forget_blocks(void)
{
    shadow_forget();
    sampled_forget();
    pool_forget();
}

void tracker_after_fork(void)
{
    if (!has_begun)
        return;
    forget_blocks();
    if (begin())
        return;
    hooks_route(&real.hot);
    mode = tracker_direct_mode = HEAP_OFF;
    has_begun = false;
}

void tracker_forget_live(void)
{
    forget_blocks();
    for (uint32_t id = sites_first(); id < sites_end(); id++) {
        struct site *site = site_at(id);
        const struct foreign_frees *foreign = &site_chunk(id)->foreign_frees[id % SITE_CHUNK];
        struct weight freed = {site->allocated.blocks - foreign->blocks,
                               site->allocated.bytes - foreign->bytes};
        level_change((int64_t)(site->freed.bytes - freed.bytes));
        site->freed = freed;
    }
}
