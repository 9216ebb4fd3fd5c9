/* The hooks here do only the common case, and leave all else to functions that finish the job.
 * So no value has to outlive a call, and a hook saves hardly a register.
 *
 * An allocation finds its site in the first of three ways that knows its stack: generated code
 * (count_after_code), the stack cache (count_by_cache), or a walk (count_after_miss). */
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

static NO_INLINE void *settle(void *block)
{
    level_settle(&heap_thread->share);
    shadow_prepare_for_growth((uintptr_t)block);
    return block;
}

/* Returns whether to settle. */
ALWAYS_INLINE bool count_in(struct shadow_leaf *leaf, void *block, size_t size,
                            struct heap_thread *thread, struct site *site, uint32_t site_id)
{
    thread->last_site = site_id;
    account_add(thread, site, block, (struct weight){1, size});
    shadow_put_in(leaf, (uintptr_t)block, site_id, size);
    return level_add(&thread->share, size);
}

static NO_INLINE void *count_proven_slowly(void *block, size_t size, uint32_t site_id)
{
    return block && account_enter() ? count_at(block, size, site_id) : block;
}

/* Without the mark, a signal handler that allocates could settle the same bytes again. */
static NO_INLINE void *mark_and_settle(void *block)
{
    if (account_enter()) {
        settle(block);
        account_leave();
    }
    return block;
}

/* The thread needs no mark: no stack with a signal handler gets code, so one that interrupts this
 * charges another site. If it forks, the child finishes here with its parent's thread record and
 * site. */
static void *count_after_code(void *block, size_t size, struct heap_thread *thread,
                              struct site *site, uint32_t site_id)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (UNLIKELY(!block || !leaf))
        return count_proven_slowly(block, size, site_id);
    if (UNLIKELY(count_in(leaf, block, size, thread, site, site_id)))
        return mark_and_settle(block);
    return block;
}

static void forget_stacks_of(struct heap_thread *thread)
{
    uint64_t added = thread->stacks_added;
    if (added == thread->stacks_forgotten)
        return;
    stack_code_forget(&thread->code);
    cache_forget(&thread->cache);
    thread->stacks_forgotten = added;
}

/* A thread that unloads a library changes the generation, and then makes all threads forget. It may
 * have done both since this stack was walked. */
static void note_added_stack(struct heap_thread *thread)
{
    thread->stacks_added++;
    atomic_thread_fence(memory_order_seq_cst);
    if (thread->walker.generation != unloading_generation())
        forget_stacks_of(thread);
}

static void add_code(void *stack)
{
    stack_code_add(&heap_thread->code, stack);
    note_added_stack(heap_thread);
}

static NO_INLINE void *count_and_add_code(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = heap_thread;
    unsigned size_class = size_class_of(size);
    uint32_t site = thread_find_site(thread, caller, size_class), limit = 1U << size_class;
    thread->hot = (struct hot_stack){.walker = &thread->walker,
                                     .caller = caller,
                                     .place = thread->hot.place,
                                     .site = site,
                                     .smallest = size <= 8 ? 1 : limit / 2 + 1,
                                     .largest = limit - (limit == SHADOW_HUGE_SIZE),
                                     .then = count_after_code,
                                     .otherwise = thread->code.otherwise};
    if (site != SITE_NONE && thread->walker.proven && !thread->walker.truncated &&
        stack_code_is_possible())
        slow_path_call(add_code, &thread->hot);
    return count_at(block, size, site);
}

ALWAYS_INLINE void *count_with(struct heap_thread *thread, void *block, size_t size,
                               struct caller caller, struct site *site, uint32_t site_id)
{
    if (UNLIKELY((site->allocated.blocks + 1) % STACK_CODE_AFTER == 0))
        return count_and_add_code(block, size, caller);
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (UNLIKELY(!leaf))
        return count_at(block, size, site_id);
    if (UNLIKELY(count_in(leaf, block, size, thread, site, site_id)))
        settle(block);
    account_leave_ready(thread);
    return block;
}

static NO_INLINE void *count_without_cache(void *block, size_t size, struct caller caller)
{
    struct heap_thread *thread = block ? account_enter() : NULL;
    if (!thread)
        return block;
    return count_at(block, size, thread_find_site(thread, caller, size_class_of(size)));
}

/* The miss is in the thread's record, which keeps the frames on the program's stack small. That
 * record is the parent's if a signal handler forked before the mark; its cache then never hits. */
static NO_INLINE void *count_after_miss(void *block, size_t size, struct heap_thread *thread,
                                        struct caller caller)
{
    if (UNLIKELY(thread != heap_thread)) {
        account_leave();
        return count_without_cache(block, size, caller);
    }
    uint32_t site = thread_find_site(thread, caller, size_class_of(size));
    if (site == SITE_NONE)
        return count_at(block, size, site);
    if (UNLIKELY(cache_wants(&thread->cache, site)) && thread->walker.proven) {
        cache_add(&thread->cache, &thread->miss, &thread->walker, caller, site);
        note_added_stack(thread);
    }
    return count_with(thread, block, size, caller, thread->last_found, site);
}

/* Walks begin at this function's frame. */
static NO_INLINE void *count_by_cache(void *block, size_t size, struct heap_thread *thread,
                                      size_t place)
{
    struct caller caller = CALLER();
    if (UNLIKELY(!block || size - 1 >= SHADOW_HUGE_SIZE - 1))
        return keep_frame(count_without_cache(block, size, caller));
    account_mark_thread();
    thread->hot.place = place;
    const struct cache_entry *entry =
        cache_find(&thread->cache, cache_first_key(caller, size), caller, &thread->miss);
    if (UNLIKELY(!entry))
        return keep_frame(count_after_miss(block, size, thread, caller));
    return keep_frame(count_with(thread, block, size, caller, entry->site, entry->site_id));
}

/* For a thread's first allocation, the first after work for the agent, and any that is nested. */
static NO_INLINE void *count_unready(void *block, size_t size, size_t place)
{
    struct heap_thread *thread = block ? account_enter() : NULL;
    if (!thread)
        return block;
    stack_code_begin(&thread->code, count_by_cache);
    account_leave_ready(thread);
    return thread->code.places[place](block, size, thread, place);
}

/* As a tail call, it leaves no frame of the hook's to be proven. */
ALWAYS_INLINE void *count(void *block, size_t size)
{
    struct heap_thread *thread = self_get_hook_state();
    size_t place = stack_code_place((uintptr_t)__builtin_return_address(0), arch_stack_pointer());
    if (UNLIKELY((uintptr_t)thread <= (uintptr_t)SELF_IN_HOOK))
        return count_unready(block, size, place);
    return thread->code.places[place](block, size, thread, place);
}

NO_INLINE void *exact_count(void *block, size_t size)
{
    return count(block, size);
}

static void *exact_malloc(size_t size)
{
    return count(real.hot.malloc(size), size);
}

static void *exact_calloc(size_t items, size_t size)
{
    return count(real.hot.calloc(items, size), items * size);
}

static void forget_stacks(void)
{
    for (size_t i = 0; i < heap_threads_count(); i++)
        forget_stacks_of(heap_threads_at(i));
}

/* A hook that a signal handler has forked in goes on with the parent's record. */
void exact_begin(void)
{
    if (heap_thread && heap_thread->stacks_added)
        cache_forget(&heap_thread->cache);
    unloading_on_next_generation(forget_stacks);
}

ALWAYS_INLINE struct shadow_entry find(const void *block)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    return LIKELY(leaf) ? shadow_find(leaf, (uintptr_t)block) : (struct shadow_entry){0};
}

/* Returns NULL unless the thread needs no lock for the site, and the size is all in the entry. */
ALWAYS_INLINE struct site *plain_site(const struct heap_thread *thread, struct shadow_entry entry)
{
    return LIKELY(thread && entry.size != SHADOW_HUGE_SIZE)
               ? thread_site_for_free(thread, entry.site)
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
    block = exact_count(block, size);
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
    if (!level_subtract(&thread->share, entry.size))
        return false;
    shadow_remove(entry);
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

static NO_INLINE void *free_generally_by(void *block, size_t second, size_t third,
                                         release_function *release)
{
    tracker_freeing(block);
    return release(block, second, third);
}

void *exact_free_by(void *block, size_t second, size_t third, size_t unused,
                    release_function *const *release)
{
    (void)unused;
    return LIKELY(tracker_direct_free_mode == HEAP_EXACT && uncount(block))
               ? (*release)(block, second, third)
               : free_generally_by(block, second, third, *release);
}

const struct hot_calls exact_calls = {exact_malloc, exact_calloc, exact_realloc, exact_free};
