#include "profilers/heap/tracker.h"

#include "profilers/heap/early_blocks.h"
#include "profilers/heap/exact.h"
#include "profilers/heap/hooks.h"
#include "profilers/heap/mappings.h"
#include "profilers/heap/pool.h"
#include "profilers/heap/sampled.h"
#include "profilers/heap/shadow.h"
#include "profilers/heap/verify.h"
#include "unwind/tables.h"

_Atomic enum heap_mode tracker_direct_mode, tracker_direct_free_mode;
_Thread_local struct real_call *real_call_in_progress;

static _Atomic enum heap_mode mode;
static _Atomic bool has_begun, is_checking, follows_anything, follows_exact, follows_sampled;

struct mark tracker_mark(void)
{
    return (struct mark){heap_thread ? heap_thread->allocated.blocks : 0, sampled_countdown};
}

/* Returns the site that exact mode has charged, or SITE_NONE. */
ALWAYS_INLINE uint32_t count_allocation(void *block, size_t size, struct caller caller)
{
    if (block && mode == HEAP_SAMPLED)
        sampled_allocated(block, size, caller);
    else if (block && mode == HEAP_EXACT) {
        uint32_t site = exact_allocated(block, size);
        if (is_checking && site != SITE_NONE)
            verify_stack(site);
        return site;
    } else if (block) {
        early_blocks_note(block, size);
    }
    return SITE_NONE;
}

/* After a sample inside, the countdown may be what it was by chance. */
static bool was_counted_since(struct mark mark, const void *block)
{
    struct mark now = tracker_mark();
    if (mode == HEAP_SAMPLED)
        return now.countdown != mark.countdown || now.allocations != mark.allocations;
    return now.allocations != mark.allocations && account_is_last(block);
}

bool tracker_allocated(struct mark mark, void *block, size_t size, struct caller caller)
{
    return block && !was_counted_since(mark, block) &&
           (count_allocation(block, size, caller) != SITE_NONE || mode == HEAP_SAMPLED);
}

void *tracker_end_call(void *block, size_t size, struct caller caller)
{
    real_call_end();
    count_allocation(block, size, caller);
    return block;
}

ALWAYS_INLINE struct live_block take(void *block)
{
    struct live_block taken = {0};
    if (block && follows_exact)
        taken = shadow_take(block);
    if (block && follows_sampled && taken.site == SITE_NONE)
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
    struct heap_thread *thread = block && follows_exact && !self_busy() ? thread_current() : NULL;
    if (thread)
        thread->is_resizing = true;
    struct live_block taken = take(block);
    return (struct resize){tracker_mark(), block, taken, is_temporary(block, taken)};
}

static void put_back(void *block, struct live_block taken)
{
    if (!(taken.sampled ? sampled_put(block, taken)
                        : shadow_put(block, taken.site, taken.weight.bytes)))
        account_lost_block(taken.site, taken.weight);
}

/* Apart from the counting, so that the two don't add up on the program's stack. */
static NO_INLINE void settle_old_block(const struct resize *resize, bool failed)
{
    if (failed)
        put_back(resize->block, resize->old);
    else
        account_free(resize->old, resize->temporary);
}

ALWAYS_INLINE void after_resize(const struct resize *resize, void *block, size_t size,
                                struct caller caller)
{
    const struct live_block *old = &resize->old;
    if (old->site != SITE_NONE)
        settle_old_block(resize, !block && size != 0);
    uint32_t site =
        was_counted_since(resize->mark, block) ? SITE_NONE : count_allocation(block, size, caller);
    if (heap_thread)
        heap_thread->is_resizing = false;
    if (site != SITE_NONE && old->site != SITE_NONE && !old->sampled && size > old->weight.bytes)
        account_regrowth(site, old->weight.bytes, size);
}

void tracker_after_resize(const struct resize *resize, void *block, size_t size,
                          struct caller caller)
{
    after_resize(resize, block, size, caller);
}

static void *general_malloc(size_t size)
{
    return TRACKED(real.hot.malloc(size), size);
}

static void *general_calloc(size_t count, size_t size)
{
    return TRACKED(real.hot.calloc(count, size), count * size);
}

static void *general_realloc(void *old, size_t size)
{
    struct real_call call;
    if (!real_call_begin(&call))
        return real.hot.realloc(old, size);
    struct resize resize = tracker_before_resize(old);
    void *block = real.hot.realloc(old, size);
    real_call_end();
    after_resize(&resize, block, size, CALLER());
    return block;
}

static void general_free(void *block)
{
    tracker_freeing(block);
    real.hot.free(block);
}

const struct hot_calls general_calls = {general_malloc, general_calloc, general_realloc,
                                        general_free};

/* A mode's own hooks know only its own table of blocks. These three are for when both have some. */

static void free_either(void *block)
{
    (sampled_may_hold(block) ? general_free : exact_calls.free)(block);
}

static void *realloc_exactly(void *block, size_t size)
{
    return (sampled_may_hold(block) ? general_realloc : exact_calls.realloc)(block, size);
}

static void *realloc_sampling(void *block, size_t size)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    bool is_exact = leaf && shadow_find(leaf, (uintptr_t)block).site != SITE_NONE;
    return (is_exact ? general_realloc : sampled_calls.realloc)(block, size);
}

/* A mode's own hooks count on not being nested, which is sure only in the allocators that we know.
 */
static void route_to_fastest_calls(void)
{
    bool direct = mode != HEAP_OFF && !is_checking && real.never_nests;
    bool follows_both = follows_exact && follows_sampled;
    struct hot_calls calls = !direct              ? general_calls
                             : mode == HEAP_EXACT ? exact_calls
                                                  : sampled_calls;
    if (direct && follows_both) {
        calls.realloc = mode == HEAP_EXACT ? realloc_exactly : realloc_sampling;
        calls.free = free_either;
    } else if (mode == HEAP_OFF) {
        calls.malloc = real.hot.malloc;
        calls.calloc = real.hot.calloc;
    }
    hooks_route(follows_exact || follows_sampled ? &calls : &real.hot);
    tracker_direct_mode = direct ? mode : HEAP_OFF;
    tracker_direct_free_mode = direct && !follows_both ? mode : HEAP_OFF;
}

void tracker_drop_empty_tables(bool has_exact_blocks)
{
    follows_exact &= mode == HEAP_EXACT || has_exact_blocks;
    follows_sampled &= mode == HEAP_SAMPLED || sampled_blocks()->used > 0;
    route_to_fastest_calls();
}

void tracker_stop_following(void)
{
    follows_anything = follows_exact = follows_sampled = false;
    route_to_fastest_calls();
}

static bool begin(void)
{
    level_begin();
    exact_begin();
    heap_threads_begin();
    sites_begin();
    return tables_begin();
}

bool tracker_set_mode(enum heap_mode wanted, bool checking)
{
    if (!has_begun && !begin())
        return false;
    has_begun = true;
    if (wanted == HEAP_EXACT && !shadow.leaves && !shadow_begin(real.is_glibc))
        return false;
    if (wanted == HEAP_EXACT)
        rules_keep_for_ever();
    tracker_direct_mode = tracker_direct_free_mode = HEAP_OFF;
    hooks_route(&general_calls);
    follows_anything |= wanted != HEAP_OFF;
    follows_exact |= wanted == HEAP_EXACT;
    follows_sampled |= wanted == HEAP_SAMPLED;
    is_checking = checking;
    mode = wanted;
    route_to_fastest_calls();
    return true;
}

enum heap_mode tracker_mode(void)
{
    return mode;
}

bool tracker_is_following(void)
{
    return has_begun && follows_anything;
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
    mappings_forget();
}

void tracker_after_fork(void)
{
    if (!has_begun)
        return;
    forget_blocks();
    if (begin())
        return;
    hooks_route(&real.hot);
    mode = tracker_direct_mode = tracker_direct_free_mode = HEAP_OFF;
    has_begun = false;
}

void tracker_forget_live(void)
{
    forget_blocks();
    for (uint32_t id = sites_first(); id < sites_end(); id++) {
        struct site *site = site_at(id);
        struct weight foreign = foreign_frees_read(id, (struct peak_time){0}).freed;
        struct weight freed = {site->allocated.blocks - foreign.blocks,
                               site->allocated.bytes - foreign.bytes};
        if (site_identity(id)->kind <= SITE_SAMPLED)
            level_change((int64_t)(site->freed.bytes - freed.bytes));
        site->freed = freed;
    }
}
