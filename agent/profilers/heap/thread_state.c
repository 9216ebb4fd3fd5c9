#include "profilers/heap/thread_state.h"

#include <unistd.h>

#include "os/threads.h"
#include "unwind/stacks.h"
#include "unwind/tables.h"
#include "util/compiler.h"
#include "util/pages.h"

enum { SEARCH_FOR_GONE = 32 };

_Thread_local struct heap_thread *heap_thread;
_Atomic uint64_t heap_losses[LOSS_KINDS];

static struct heap_thread *threads[THREADS_MAX] LARGE;
static _Atomic size_t count;

void heap_threads_begin(void)
{
    count = 0;
    heap_thread = NULL;
    for (size_t i = 0; i < LOSS_KINDS; i++)
        heap_losses[i] = 0;
}

size_t heap_threads_count(void)
{
    return count;
}

struct heap_thread *heap_threads_at(size_t number)
{
    return threads[number];
}

/* It starts where it last succeeded, so that a stream of short threads reuses one record, and
 * the others keep their thread ids. */
static struct heap_thread *take_over(void)
{
    static size_t position = THREADS_KEPT_APART / 2;
    for (int tries = 0; count >= THREADS_KEPT_APART && tries < SEARCH_FOR_GONE; tries++) {
        struct heap_thread *thread = threads[position % count];
        if (!thread_exists(thread->tid)) {
            thread->merged = true;
            thread->last_block = NULL;
            thread->is_resizing = false;
            return thread;
        }
        position++;
    }
    return NULL;
}

static void make_map(void *map)
{
    site_map_make_room(map);
}

static struct heap_thread *create(void)
{
    struct heap_thread *thread = count < THREADS_MAX ? pages_map(sizeof(*thread)) : NULL;
    if (!thread)
        return NULL;
    slow_path_set_stack(thread->slow_path_stack + SLOW_PATH_STACK_BYTES);
    slow_path_call(make_map, &thread->sites);
    if (!thread->sites.entries) {
        slow_path_set_stack(NULL);
        pages_unmap(thread, sizeof(*thread));
        return NULL;
    }
    thread->number = count;
    threads[count] = thread;
    count++;
    level_join();
    return thread;
}

struct heap_thread *heap_threads_join(void)
{
    if (tables_lock()) {
        struct heap_thread *thread = take_over();
        heap_thread = thread ? thread : create();
        if (heap_thread) {
            heap_thread->tid = gettid();
            slow_path_set_stack(heap_thread->slow_path_stack + SLOW_PATH_STACK_BYTES);
        }
        tables_unlock();
    }
    return heap_thread;
}

static void take_batch(struct heap_thread *thread)
{
    if (thread->sites_left > 0 || !tables_lock())
        return;
    thread->next_site = sites_reserve(thread->number);
    if (thread->next_site != SITE_NONE) {
        thread->batches[thread->next_site / SITE_BATCH] = site_at(thread->next_site);
        thread->sites_left = SITE_BATCH;
    }
    tables_unlock();
}

static uint32_t unused_site(struct heap_thread *thread)
{
    if (thread->sites_left == 0)
        return SITE_NONE;
    thread->sites_left--;
    return thread->next_site++;
}

static uint32_t open_site(struct site_map *map, uint32_t id, uint64_t key,
                          struct site_identity identity)
{
    if (id == SITE_NONE) {
        heap_losses[LOST_ALLOCATION]++;
        return SITE_NONE;
    }
    site_identity(id)->size_class = identity.size_class;
    site_identity(id)->kind = identity.kind;
    __atomic_store_n(&site_identity(id)->stack, identity.stack, __ATOMIC_RELEASE);
    site_at(id)->key = key;
    site_at(id)->successor = id;
    site_map_add(map, id);
    return id;
}

static void make_room(void *pointer)
{
    struct heap_thread *thread = pointer;
    site_map_make_room(&thread->sites);
    take_batch(thread);
}

static NO_INLINE uint32_t add_site(struct heap_thread *thread, uint64_t key, unsigned size_class)
{
    if (!site_map_has_room(&thread->sites) || thread->sites_left == 0)
        slow_path_call(make_room, thread);
    bool has_room = site_map_has_room(&thread->sites) && thread->sites_left > 0;
    uint32_t stack = has_room ? stacks_add(&thread->walker) : NODE_NONE;
    return open_site(&thread->sites, stack == NODE_NONE ? SITE_NONE : unused_site(thread), key,
                     (struct site_identity){.stack = stack,
                                            .size_class = (uint8_t)size_class,
                                            .kind = size_class >> SITE_KIND_SHIFT});
}

static uint32_t reclaimed_or_unused_site(struct heap_thread *thread)
{
    uint32_t id = thread->first_reclaimed;
    if (id == SITE_NONE) {
        take_batch(thread);
        return unused_site(thread);
    }
    thread->first_reclaimed = site_at(id)->successor;
    return id;
}

uint32_t thread_find_reclaimable_site(struct heap_thread *thread, struct caller caller,
                                      unsigned size_class, enum site_kind kind)
{
    struct site_map *map = &thread->reclaimable_sites;
    uint64_t key = hash_combine(walk_stack(&thread->walker, caller),
                                (uint64_t)size_class << 32 | (uint64_t)kind << 40);
    bool has_room = site_map_make_room(map);
    uint32_t id = has_room ? site_map_find(map, key) : SITE_NONE;
    if (id != SITE_NONE)
        return id;
    uint32_t stack = has_room ? stacks_intern_walked(&thread->walker) : NODE_NONE;
    return open_site(
        map, stack == NODE_NONE ? SITE_NONE : reclaimed_or_unused_site(thread), key,
        (struct site_identity){.stack = stack, .size_class = size_class, .kind = kind});
}

/* Programs repeat themselves. So the likely next site is fetched into the cache while the program
 * runs on, and is tried before the map. */
uint32_t thread_find_site(struct heap_thread *thread, struct caller caller, unsigned size_class)
{
    uint64_t key = hash_combine(walk_stack(&thread->walker, caller), (uint64_t)size_class << 32);
    struct site *previous = thread->last_found;
    uint32_t id = previous ? previous->successor : SITE_NONE;
    if (id == SITE_NONE || site_at(id)->key != key) {
        id = site_map_find(&thread->sites, key);
        if (id == SITE_NONE && (id = add_site(thread, key, size_class)) == SITE_NONE)
            return SITE_NONE;
        if (previous)
            previous->successor = id;
    }
    thread->last_found = site_at(id);
    __builtin_prefetch(site_at(thread->last_found->successor), 1);
    return id;
}
