#include "profilers/heap/thread_state.h"

#include <unistd.h>

#include "os/threads.h"
#include "unwind/stacks.h"
#include "unwind/tables.h"
#include "util/pages.h"

enum { SEARCH_FOR_GONE = 32 };

_Thread_local struct heap_thread *heap_thread;
_Atomic uint64_t heap_losses[LOSS_KINDS];

static struct heap_thread *threads[THREADS_MAX];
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
            return thread;
        }
        position++;
    }
    return NULL;
}

static struct heap_thread *create(void)
{
    struct heap_thread *thread = count < THREADS_MAX ? pages_map(sizeof(*thread)) : NULL;
    if (!thread)
        return NULL;
    if (!site_map_make_room(&thread->sites)) {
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
        if (heap_thread)
            heap_thread->tid = gettid();
        tables_unlock();
    }
    return heap_thread;
}

static uint32_t new_site(struct heap_thread *thread, uint32_t stack, unsigned size_class)
{
    if (thread->next_site % SITE_BATCH == 0) {
        thread->next_site = sites_reserve(thread->number);
        if (thread->next_site == SITE_NONE)
            return SITE_NONE;
        thread->own_batches[thread->next_site / SITE_BATCH] = site_at(thread->next_site);
    }
    struct site_identity *identity = site_identity(thread->next_site);
    identity->size_class = size_class;
    __atomic_store_n(&identity->stack, stack, __ATOMIC_RELEASE);
    return thread->next_site++;
}

static NO_INLINE uint32_t add_site(struct heap_thread *thread, uint64_t key, unsigned size_class)
{
    uint32_t id = SITE_NONE;
    if (site_map_make_room(&thread->sites) && tables_lock()) {
        uint32_t stack = stacks_add(&thread->walker);
        if (stack != NODE_NONE)
            id = new_site(thread, stack, size_class);
        tables_unlock();
    }
    if (id == SITE_NONE) {
        heap_losses[LOST_ALLOCATION]++;
        return SITE_NONE;
    }
    site_at(id)->key = key;
    site_at(id)->successor = id;
    site_map_add(&thread->sites, id);
    return id;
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
