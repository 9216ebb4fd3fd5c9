/* What the tracker keeps for each thread.
 *
 * Nothing runs when a thread ends, since it may allocate to its very last moment. Instead, once
 * there are many records, a new thread takes over that of one that the kernel says is gone.
 */
#pragma once

#include <sys/types.h>

#include "os/slow_path.h"
#include "profilers/heap/peak.h"
#include "profilers/heap/site_map.h"
#include "profilers/heap/stack_cache.h"
#include "profilers/heap/stack_code.h"

enum { THREADS_KEPT_APART = 256, THREADS_MAX = 1 << 14 };

/* What the tracker could not count. */
enum loss { LOST_ALLOCATION, LOST_BLOCK, LOST_IN_HANDLER, LOST_TO_JUMP, LOSS_KINDS };
extern HIDDEN _Atomic uint64_t heap_losses[LOSS_KINDS];

struct heap_thread {
    struct weight allocated;
    void *last_block; /* a block is temporary if its thread frees it while it is still this */
    struct level_share share;
    uint32_t last_site;
    uint16_t number;
    bool merged;               /* it has served several threads */
    volatile bool is_resizing; /* a block with contents is in no table meanwhile */
    pid_t tid;
    uint32_t next_site, sites_left;
    struct site *last_found;
    struct site_map sites;
    struct site_map reclaimable_sites; /* under tables_lock(), like the next */
    uint32_t first_reclaimed;          /* they are linked by their successors */
    _Atomic uint64_t stacks_added;     /* to the cache or the code */
    _Atomic uint64_t stacks_forgotten; /* that count, when both were last emptied */
    struct cache_miss miss;
    struct hot_stack hot;
    struct stack_cache cache;
    struct walker walker;
    struct stack_code code;
    struct site *batches[SITES_MAX / SITE_BATCH]; /* its own, its mirrors of others', or NULL */
    _Alignas(16) char slow_path_stack[SLOW_PATH_STACK_BYTES];
};

extern HIDDEN _Thread_local struct heap_thread *heap_thread;

/* Forgets all threads, and the losses. Only the caller may be running. */
void heap_threads_begin(void);

/* Gives the calling thread its record. Returns NULL if there can be no more. */
struct heap_thread *heap_threads_join(void);

size_t heap_threads_count(void);
struct heap_thread *heap_threads_at(size_t number);

/* Walks the stack, and finds or makes its site. Returns SITE_NONE, and counts the loss, if full. */
uint32_t thread_find_site(struct heap_thread *thread, struct caller caller, unsigned size_class);

/* The same for a site that is reclaimed once it has been idle for a span. Hold tables_lock() until
 * it has been charged. */
uint32_t thread_find_reclaimable_site(struct heap_thread *thread, struct caller caller,
                                      unsigned size_class, enum site_kind kind);

ALWAYS_INLINE struct heap_thread *thread_current(void)
{
    return LIKELY(heap_thread) ? heap_thread : heap_threads_join();
}

/* Where the thread may count a site's frees with plain stores; or NULL, as for SITE_NONE. */
ALWAYS_INLINE struct site *thread_site_for_free(const struct heap_thread *thread, uint32_t site)
{
    struct site *batch = thread->batches[site / SITE_BATCH];
    if (UNLIKELY(!batch))
        return NULL;
    ASSUME(&batch[site % SITE_BATCH] != NULL);
    return &batch[site % SITE_BATCH];
}
