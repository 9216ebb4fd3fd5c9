/* The hooks here do only the common case, without a call, and hand all else on by a tail call.
 * That keeps their values in registers. */
#include "heap/exact.h"

#include "heap/shadow.h"
#include "heap/tracker.h"

static NO_INLINE void *count_at(void *block, size_t size, struct heap_thread *thread, uint32_t site)
{
    thread->last_site = site;
    if (site != SITE_NONE) {
        account_allocation(thread, site_at(site), block, (struct weight){1, size});
        if (!shadow_put(block, site, size))
            account_lost_block(site, (struct weight){1, size});
    }
    account_leave();
    return block;
}

static NO_INLINE void *count_after_miss(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = heap_thread;
    uint32_t site = thread_find_site(thread, caller, size_class_of(size));
    if (site != SITE_NONE && thread->walker.proven && memo_wants(&thread->memo, site))
        memo_add(&thread->memo, &thread->walker, site_at(site), site);
    return count_at(block, size, thread, site);
}

static NO_INLINE void *count_without_memo(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = block ? account_enter() : NULL;
    if (!thread)
        return block;
    return count_at(block, size, thread, thread_find_site(thread, caller, size_class_of(size)));
}

/* Returns the block. */
static NO_INLINE void *count(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = heap_thread;
    if (UNLIKELY(!block || !thread || self_busy()))
        return count_without_memo(block, size, caller);
    account_mark_thread();
    const struct memo_entry *entry = memo_find(&thread->memo, caller, size_class_of(size));
    if (UNLIKELY(!entry))
        return count_after_miss(block, size, caller);
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (UNLIKELY(!leaf || size >= SHADOW_HUGE_SIZE || !level_can_rise(&thread->share, size)))
        return count_at(block, size, thread, entry->site_id);
    thread->share.unsettled += (int64_t)size;
    thread->last_site = entry->site_id;
    account_add(thread, entry->site, block, (struct weight){1, size});
    shadow_put_in(leaf, (uintptr_t)block, entry->site_id, size);
    account_leave();
    return block;
}

/* The walk starts from the hook's frame, so the compiler must not give that up for a tail call. */
ALWAYS_INLINE void *keep_frame(void *block)
{
    __asm__ volatile("" : "+r"(block));
    return block;
}

/* Returns the site. */
ALWAYS_INLINE uint32_t count_and_tell(void *block, size_t size, struct caller caller)
{
    uint64_t before = heap_thread ? heap_thread->allocated.blocks : 0;
    count(block, size, caller);
    return heap_thread && heap_thread->allocated.blocks != before ? heap_thread->last_site
                                                                  : SITE_NONE;
}

uint32_t exact_allocated(void *block, size_t size, struct caller caller)
{
    return count_and_tell(block, size, caller);
}

static void *exact_malloc(size_t size)
{
    return keep_frame(count(real.hot.malloc(size), size, CALLER()));
}

static void *exact_calloc(size_t items, size_t size)
{
    return keep_frame(count(real.hot.calloc(items, size), items * size, CALLER()));
}

ALWAYS_INLINE struct shadow_entry find(const void *block)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    return leaf ? shadow_find(leaf, (uintptr_t)block) : (struct shadow_entry){0};
}

ALWAYS_INLINE bool is_plain(const struct heap_thread *thread, struct shadow_entry entry)
{
    return LIKELY(thread && site_owner(entry.site) == thread->number &&
                  entry.size != SHADOW_HUGE_SIZE);
}

static NO_INLINE void *resize(void *old, size_t size)
{
    struct heap_thread *thread = heap_thread;
    struct shadow_entry entry = find(old);
    if (entry.site == SITE_NONE || !is_plain(thread, entry) || size == 0)
        return general_calls.realloc(old, size);
    shadow_remove(entry);
    void *block = real.hot.realloc(old, size);
    if (UNLIKELY(!block)) {
        shadow_put(old, entry.site, entry.size);
        return NULL;
    }
    level_fall(&thread->share, entry.size);
    account_remove(site_at(entry.site), (struct weight){1, entry.size}, old == thread->last_block);
    uint32_t site = count_and_tell(block, size, CALLER());
    if (site != SITE_NONE && size > entry.size)
        account_regrowth(site, entry.size, size);
    return block;
}

/* Some programs, such as Lua, allocate everything through realloc. */
static void *exact_realloc(void *old, size_t size)
{
    if (old)
        return resize(old, size);
    return keep_frame(count(real.hot.realloc(NULL, size), size, CALLER()));
}

static void exact_free(void *block)
{
    struct heap_thread *thread = heap_thread;
    struct shadow_entry entry = find(block);
    if (LIKELY(entry.site != SITE_NONE)) {
        if (UNLIKELY(!is_plain(thread, entry) || !level_can_fall(&thread->share, entry.size))) {
            general_calls.free(block);
            return;
        }
        thread->share.unsettled -= entry.size;
        account_remove(site_at(entry.site), (struct weight){1, entry.size},
                       block == thread->last_block);
        shadow_remove(entry);
    }
    real.hot.free(block);
}

const struct hot_calls exact_calls = {exact_malloc, exact_calloc, exact_realloc, exact_free};
