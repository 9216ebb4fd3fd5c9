#include "heap/exact.h"

#include "heap/shadow.h"

/* Most stacks come only a few times, and would push the frequent ones out of the memo. */
enum { MEMO_AFTER = 8 };

static NO_INLINE uint32_t site_after_miss(struct heap_thread *thread, struct caller caller,
                                          unsigned size_class, const struct memo_miss *miss)
{
    uint32_t id = thread_find_site(thread, caller, size_class);
    if (id != SITE_NONE && thread->walker.proven && site_at(id)->allocated.blocks >= MEMO_AFTER)
        memo_add(&thread->memo, miss, &thread->walker, caller, site_at(id), id);
    return id;
}

ALWAYS_INLINE uint32_t count(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = account_enter();
    if (UNLIKELY(!thread))
        return SITE_NONE;
    unsigned size_class = size_class_of(size);
    struct memo_miss miss;
    const struct memo_entry *entry = memo_find(&thread->memo, caller, size_class, &miss);
    uint32_t id;
    struct site *site;
    if (LIKELY(entry)) {
        id = entry->site_id;
        site = entry->site;
    } else {
        id = site_after_miss(thread, caller, size_class, &miss);
        if (UNLIKELY(id == SITE_NONE)) {
            account_leave();
            return SITE_NONE;
        }
        site = site_at(id);
    }
    account_allocation(thread, site, block, (struct weight){1, size});
    if (UNLIKELY(!shadow_put(block, id, size)))
        account_lost_block(id, (struct weight){1, size});
    account_leave();
    return id;
}

uint32_t exact_allocated(void *block, size_t size, struct caller caller)
{
    return count(block, size, caller);
}

static void *exact_malloc(size_t size)
{
    void *block = real.hot.malloc(size);
    if (LIKELY(block))
        count(block, size, CALLER());
    return block;
}

static void *exact_calloc(size_t items, size_t size)
{
    void *block = real.hot.calloc(items, size);
    if (LIKELY(block))
        exact_allocated(block, items * size, CALLER());
    return block;
}

static NO_INLINE void *resize(void *old, size_t size, struct caller caller)
{
    struct live_block taken = shadow_take(old);
    void *block = real.hot.realloc(old, size);
    if (UNLIKELY(!block && size != 0)) {
        if (taken.site != SITE_NONE && !shadow_put(old, taken.site, taken.weight.bytes))
            account_lost_block(taken.site, taken.weight);
        return NULL;
    }
    if (LIKELY(taken.site != SITE_NONE))
        account_free(taken, account_is_last(old));
    uint32_t site = block ? exact_allocated(block, size, caller) : SITE_NONE;
    if (site != SITE_NONE && taken.site != SITE_NONE && size > taken.weight.bytes)
        account_regrowth(site, taken.weight.bytes, size);
    return block;
}

/* Some programs, such as Lua, allocate everything through realloc. */
static void *exact_realloc(void *old, size_t size)
{
    void *block = old ? resize(old, size, CALLER()) : real.hot.realloc(NULL, size);
    if (!old && LIKELY(block))
        count(block, size, CALLER());
    return block;
}

static void exact_free(void *block)
{
    struct live_block taken = shadow_take(block);
    if (LIKELY(taken.site != SITE_NONE))
        account_free(taken, account_is_last(block));
    real.hot.free(block);
}

const struct hot_calls exact_calls = {exact_malloc, exact_calloc, exact_realloc, exact_free};
