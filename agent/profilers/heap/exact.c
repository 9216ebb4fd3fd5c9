/* The hooks here do only the common case, and leave all else to functions that finish the job.
 * So no value has to outlive a call, and a hook saves hardly a register. */
#include "profilers/heap/exact.h"

#include "profilers/heap/shadow.h"
#include "profilers/heap/tracker.h"

/* The count functions return the block, and leave the site in the thread's last_site. */

static NO_INLINE void *count_at(void *block, size_t size, uint32_t site)
{
    struct heap_thread *thread = heap_thread;
    thread->last_site = site;
    if (site != SITE_NONE) {
        account_allocation(thread, site_at(site), block, (struct weight){1, size});
        if (!shadow_put(block, site, size))
            account_lost_block(site, (struct weight){1, size});
    }
    account_leave();
    return block;
}

ALWAYS_INLINE void *count_with(struct heap_thread *thread, void *block, size_t size,
                               struct site *site, uint32_t site_id)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (UNLIKELY(!leaf || !level_can_rise(&thread->share, size)))
        return count_at(block, size, site_id);
    thread->share.unsettled += (int64_t)size;
    thread->last_site = site_id;
    account_add(thread, site, block, (struct weight){1, size});
    shadow_put_in(leaf, (uintptr_t)block, site_id, size);
    account_leave();
    return block;
}

/* The miss is in the thread's record, which keeps the frames on the program's stack small. */
static NO_INLINE void *count_after_miss(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = heap_thread;
    uint32_t site = thread_find_site(thread, caller, size_class_of(size));
    if (site == SITE_NONE)
        return count_at(block, size, site);
    if (UNLIKELY(cache_wants(&thread->cache, site)) && thread->walker.proven)
        cache_add(&thread->cache, &thread->miss, &thread->walker, caller, site);
    return count_with(thread, block, size, thread->last_found, site);
}

static NO_INLINE void *count_without_entry(void *block, size_t size, struct caller caller)
{
    heap_thread->miss = (struct cache_miss){.key = cache_first_key(caller, size)};
    return count_after_miss(block, size, caller);
}

static NO_INLINE void *count_after_failure(void *block, size_t size, struct caller caller,
                                           const struct cache_entry *first,
                                           const struct cache_check *failed)
{
    struct heap_thread *thread = heap_thread;
    struct cache_miss miss = {.entry = first, .failed = failed};
    const struct cache_entry *entry = cache_find_next(&thread->cache, caller, &miss);
    if (entry)
        return count_with(thread, block, size, entry->site, entry->site_id);
    thread->miss = miss;
    return count_after_miss(block, size, caller);
}

static NO_INLINE void *count_without_cache(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = block ? account_enter() : NULL;
    if (!thread)
        return block;
    return count_at(block, size, thread_find_site(thread, caller, size_class_of(size)));
}

/* A hook must keep the frame that the walk starts from. Another function saves stack by a tail
 * call. */
ALWAYS_INLINE void *finish(void *block, bool in_hook)
{
    return in_hook ? keep_frame(block) : block;
}

ALWAYS_INLINE void *count(void *block, size_t size, struct caller caller, bool in_hook)
{
    struct heap_thread *thread = heap_thread;
    if (UNLIKELY(!block || !thread || self_busy() || size - 1 >= SHADOW_HUGE_SIZE - 1))
        return finish(count_without_cache(block, size, caller), in_hook);
    account_mark_thread();
    const struct cache_entry *entry =
        cache_entry_for(&thread->cache, cache_first_key(caller, size));
    if (UNLIKELY(!entry))
        return finish(count_without_entry(block, size, caller), in_hook);
    const struct cache_check *failed = cache_prove(entry, caller);
    if (UNLIKELY(failed))
        return finish(count_after_failure(block, size, caller, entry, failed), in_hook);
    return count_with(thread, block, size, entry->site, entry->site_id);
}

/* One copy of the unrolled proof for all but malloc. */
NO_INLINE void *exact_count(void *block, size_t size, struct caller caller)
{
    return count(block, size, caller, false);
}

static void *exact_malloc(size_t size)
{
    void *block = real.hot.malloc(size);
    return count(block, size, CALLER(), true);
}

static void *exact_calloc(size_t items, size_t size)
{
    void *block = real.hot.calloc(items, size);
    return keep_frame(exact_count(block, items * size, CALLER()));
}

ALWAYS_INLINE struct shadow_entry find(const void *block)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    return LIKELY(leaf) ? shadow_find(leaf, (uintptr_t)block) : (struct shadow_entry){0};
}

/* Returns NULL unless the block is the thread's own, and its size is all in the entry. */
ALWAYS_INLINE struct site *plain_site(const struct heap_thread *thread, struct shadow_entry entry)
{
    return LIKELY(thread && entry.size != SHADOW_HUGE_SIZE) ? thread_own_site(thread, entry.site)
                                                            : NULL;
}

static NO_INLINE void *resize(void *old, size_t size)
{
    struct heap_thread *thread = heap_thread;
    struct shadow_entry entry = find(old);
    struct site *old_site = plain_site(thread, entry);
    if (UNLIKELY(!old_site || size == 0))
        return general_calls.realloc(old, size);
    thread->is_resizing = true;
    atomic_signal_fence(memory_order_seq_cst);
    shadow_remove(entry);
    void *block = real.hot.realloc(old, size);
    if (UNLIKELY(!block)) {
        shadow_put(old, entry.site, entry.size);
        thread->is_resizing = false;
        return NULL;
    }
    level_fall(&thread->share, entry.size);
    account_remove(old_site, (struct weight){1, entry.size}, old == thread->last_block);
    uint64_t before = thread->allocated.blocks;
    block = exact_count(block, size, CALLER());
    thread->is_resizing = false;
    if (size > entry.size && LIKELY(thread->allocated.blocks != before))
        account_regrowth(thread->last_site, entry.size, size);
    return block;
}

/* Some programs, such as Lua, allocate everything through realloc. */
static void *exact_realloc(void *old, size_t size)
{
    return old ? resize(old, size) : exact_malloc(size);
}

/* Returns false, having changed nothing, if it isn't the common case. */
ALWAYS_INLINE bool uncount_entry(void *block, struct shadow_entry entry)
{
    struct heap_thread *thread = heap_thread;
    struct site *site = plain_site(thread, entry);
    if (UNLIKELY(!site))
        return entry.site == SITE_NONE;
    if (UNLIKELY(!level_can_fall(&thread->share, entry.size)))
        return false;
    shadow_remove(entry);
    thread->share.unsettled -= entry.size;
    account_remove(site, (struct weight){1, entry.size}, block == thread->last_block);
    return true;
}

ALWAYS_INLINE bool uncount(void *block)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (UNLIKELY(!leaf))
        return true;
    uint32_t *small = shadow_small(leaf, (uintptr_t)block);
    return LIKELY(*small) ? uncount_entry(block, shadow_small_entry(small))
                          : uncount_entry(block, shadow_wide_entry(leaf, (uintptr_t)block));
}

/* tracker_freeing() for this mode alone. In a growing heap most frees come here. */
static NO_INLINE void uncount_slowly(void *block)
{
    struct live_block taken = shadow_take(block);
    if (taken.site != SITE_NONE)
        account_free(taken, account_is_last(block));
}

static NO_INLINE void free_slowly(void *block)
{
    uncount_slowly(block);
    real.hot.free(block);
}

static void exact_free(void *block)
{
    if (LIKELY(uncount(block)))
        real.hot.free(block);
    else
        free_slowly(block);
}

void exact_freeing(void *block)
{
    if (UNLIKELY(!uncount(block)))
        uncount_slowly(block);
}

const struct hot_calls exact_calls = {exact_malloc, exact_calloc, exact_realloc, exact_free};
