/* The hooks here do only the common case, and leave all else to functions that finish the job.
 * So no value has to outlive a call, and a hook saves hardly a register. */
#include "heap/exact.h"

#include "heap/shadow.h"
#include "heap/tracker.h"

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

ALWAYS_INLINE void *count_after_miss(void *block, size_t size, struct caller caller,
                                     struct memo_miss miss)
{
    struct heap_thread *thread = heap_thread;
    uint32_t site = thread_find_site(thread, caller, size_class_of(size));
    if (site == SITE_NONE)
        return count_at(block, size, site);
    if (UNLIKELY(memo_wants(&thread->memo, site)) && thread->walker.proven)
        memo_add(&thread->memo, miss, &thread->walker, caller, site);
    return count_with(thread, block, size, thread->last_found, site);
}

static NO_INLINE void *count_without_entry(void *block, size_t size, struct caller caller)
{
    return count_after_miss(block, size, caller,
                            (struct memo_miss){.key = memo_first_key(caller, size)});
}

static NO_INLINE void *count_after_failure(void *block, size_t size, struct caller caller,
                                           const struct memo_entry *first,
                                           const struct memo_check *failed)
{
    struct heap_thread *thread = heap_thread;
    struct memo_miss miss = {.entry = first, .failed = failed};
    const struct memo_entry *entry = memo_find_next(&thread->memo, caller, &miss);
    return entry ? count_with(thread, block, size, entry->site, entry->site_id)
                 : count_after_miss(block, size, caller, miss);
}

static NO_INLINE void *count_without_memo(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = block ? account_enter() : NULL;
    if (!thread)
        return block;
    return count_at(block, size, thread_find_site(thread, caller, size_class_of(size)));
}

/* A walk starts from the hook's frame, so the compiler must not give that up for a tail call. */
ALWAYS_INLINE void *keep_frame(void *block)
{
    __asm__ volatile("" : "+r"(block));
    return block;
}

ALWAYS_INLINE void *count(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = heap_thread;
    if (UNLIKELY(!block || !thread || self_busy() || size - 1 >= SHADOW_HUGE_SIZE - 1))
        return keep_frame(count_without_memo(block, size, caller));
    account_mark_thread();
    const struct memo_entry *entry = memo_entry_for(&thread->memo, memo_first_key(caller, size));
    if (UNLIKELY(!entry))
        return keep_frame(count_without_entry(block, size, caller));
    const struct memo_check *failed = memo_prove(entry, caller);
    if (UNLIKELY(failed))
        return keep_frame(count_after_failure(block, size, caller, entry, failed));
    return count_with(thread, block, size, entry->site, entry->site_id);
}

/* One copy of the unrolled proof for all but malloc. */
static NO_INLINE void *count_shared(void *block, size_t size, struct caller caller)
{
    return count(block, size, caller);
}

ALWAYS_INLINE uint32_t count_and_tell(void *block, size_t size, struct caller caller)
{
    uint64_t before = heap_thread ? heap_thread->allocated.blocks : 0;
    count_shared(block, size, caller);
    return heap_thread && heap_thread->allocated.blocks != before ? heap_thread->last_site
                                                                  : SITE_NONE;
}

uint32_t exact_allocated(void *block, size_t size, struct caller caller)
{
    return count_and_tell(block, size, caller);
}

static void *exact_malloc(size_t size)
{
    void *block = real.hot.malloc(size);
    return count(block, size, CALLER());
}

static void *exact_calloc(size_t items, size_t size)
{
    void *block = real.hot.calloc(items, size);
    return keep_frame(count_shared(block, items * size, CALLER()));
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
    shadow_remove(entry);
    void *block = real.hot.realloc(old, size);
    if (UNLIKELY(!block)) {
        shadow_put(old, entry.site, entry.size);
        return NULL;
    }
    level_fall(&thread->share, entry.size);
    account_remove(old_site, (struct weight){1, entry.size}, old == thread->last_block);
    uint64_t before = thread->allocated.blocks;
    block = count_shared(block, size, CALLER());
    if (size > entry.size && LIKELY(thread->allocated.blocks != before))
        account_regrowth(thread->last_site, entry.size, size);
    return block;
}

/* Some programs, such as Lua, allocate everything through realloc. */
static void *exact_realloc(void *old, size_t size)
{
    return old ? resize(old, size) : exact_malloc(size);
}

ALWAYS_INLINE void release(struct heap_thread *thread, void *block, struct site *site,
                           uint32_t size)
{
    account_remove(site, (struct weight){1, size}, block == thread->last_block);
    real.hot.free(block);
}

/* In a growing heap nearly every free follows a new peak. */
static NO_INLINE void settle_and_release(void *block, struct site *site, uint32_t size)
{
    level_settle_and_fall(&heap_thread->share, size);
    release(heap_thread, block, site, size);
}

ALWAYS_INLINE void free_found(void *block, struct shadow_entry entry)
{
    struct heap_thread *thread = heap_thread;
    struct site *site = plain_site(thread, entry);
    if (UNLIKELY(!site)) {
        (entry.site == SITE_NONE ? real.hot.free : general_calls.free)(block);
        return;
    }
    shadow_remove(entry);
    if (UNLIKELY(!level_can_fall(&thread->share, entry.size))) {
        settle_and_release(block, site, entry.size);
        return;
    }
    thread->share.unsettled -= entry.size;
    release(thread, block, site, entry.size);
}

static void exact_free(void *block)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (UNLIKELY(!leaf)) {
        real.hot.free(block);
        return;
    }
    uint32_t *small = shadow_small(leaf, (uintptr_t)block);
    if (LIKELY(*small))
        free_found(block, shadow_small_entry(small));
    else
        free_found(block, shadow_large_entry(leaf, (uintptr_t)block));
}

const struct hot_calls exact_calls = {exact_malloc, exact_calloc, exact_realloc, exact_free};
