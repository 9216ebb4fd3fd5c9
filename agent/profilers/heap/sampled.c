#include "profilers/heap/sampled.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "profilers/heap/sampling_math.h"
#include "profilers/heap/tracker.h"
#include "unwind/tables.h"
#include "util/compiler.h"

struct sampled_filters sampled_filters LARGE;

static struct block_table blocks;
static struct sampled_sums sums;
static _Atomic uint64_t mean_gap;

_Thread_local uint64_t sampled_countdown;
static _Thread_local struct {
    uint64_t random;
    uint64_t mean_gap; /* with which the countdown was drawn; 0 before the first time */
    uint64_t drawn;
} own;

/* A count that has overflowed stays full. */
static void change_count(uint8_t *count, int change)
{
    if (*count != UINT8_MAX)
        __atomic_store_n(count, *count + change, __ATOMIC_RELAXED);
}

static void change_live(const void *block, struct weight weight, int change)
{
    double blocks_squared = (double)weight.blocks * (double)(weight.blocks - 1);
    double size = (double)weight.bytes / (double)weight.blocks;
    sums.live_blocks_variance += change * blocks_squared;
    sums.live_bytes_variance += change * blocks_squared * size * size;
    change_count(sampled_in_page(block), change);
    change_count(sampled_like(block), change);
}

bool sampled_put(const void *block, struct live_block live)
{
    if (!tables_lock())
        return false;
    bool placed = blocks_put(&blocks, block, live);
    if (placed)
        change_live(block, live.weight, 1);
    tables_unlock();
    return placed;
}

struct live_block sampled_take(const void *block)
{
    struct live_block taken = {0};
    if (!__atomic_load_n(sampled_like(block), __ATOMIC_RELAXED) || !tables_lock())
        return taken;
    taken = blocks_take(&blocks, block);
    if (taken.site != SITE_NONE)
        change_live(block, taken.weight, -1);
    tables_unlock();
    return taken;
}

static void draw(void)
{
    if (!own.mean_gap) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        own.random = hash_combine(now.tv_sec * 1000000000 + now.tv_nsec, (uint64_t)gettid() << 40);
    }
    own.mean_gap = mean_gap;
    own.drawn = sampled_countdown = sampling_gap(&own.random, own.mean_gap);
}

/* Counters are whole numbers. Rounding up by chance keeps the estimate unbiased. */
static struct weight weigh(size_t size, uint64_t gap)
{
    uint64_t count =
        (uint64_t)(sampling_weight(sampled_extent(size), gap) + sampling_uniform(&own.random));
    return (struct weight){count, count * size};
}

static void add_to_sums(struct weight weight, size_t size)
{
    double variance = (double)weight.blocks * (double)(weight.blocks - 1);
    sums.samples++;
    sums.allocs_variance += variance;
    sums.bytes_variance += variance * (double)size * (double)size;
}

struct sample {
    void *block;
    size_t size;
    struct caller caller;
};

static void take_sample(void *pointer)
{
    const struct sample *sample = pointer;
    struct weight weight = weigh(sample->size, own.mean_gap);
    draw();
    if (!tables_lock()) {
        heap_losses[LOST_ALLOCATION]++;
        return;
    }
    uint32_t site = thread_find_reclaimable_site(heap_thread, sample->caller,
                                                 size_class_of(sample->size), SITE_SAMPLED);
    if (site != SITE_NONE) {
        account_allocation(heap_thread, site_at(site), sample->block, weight);
        add_to_sums(weight, sample->size);
        if (!sampled_put(sample->block, (struct live_block){site, true, weight}))
            account_lost_block(site, weight);
    }
    tables_unlock();
}

void sampled_allocated(void *block, size_t size, struct caller caller)
{
    if (!own.mean_gap)
        draw();
    if (sampled_passes(size))
        return;
    if (!account_enter()) {
        draw();
        return;
    }
    slow_path_call(take_sample, &(struct sample){block, size, caller});
    account_leave();
}

bool sampled_was_last(void)
{
    return sampled_countdown == own.drawn;
}

/* Everything rare goes to the general hooks by a tail call, so these need no stack frame. */
static void *sampled_malloc(size_t size)
{
    return sampled_passes(size) ? real.hot.malloc(size) : general_calls.malloc(size);
}

static void *sampled_calloc(size_t count, size_t size)
{
    return sampled_passes(count * size) ? real.hot.calloc(count, size)
                                        : general_calls.calloc(count, size);
}

static void *sampled_realloc(void *block, size_t size)
{
    if (sampled_may_hold(block) || !sampled_passes(size))
        return general_calls.realloc(block, size);
    return real.hot.realloc(block, size);
}

static void sampled_free(void *block)
{
    if (sampled_may_hold(block))
        general_calls.free(block);
    else
        real.hot.free(block);
}

const struct hot_calls sampled_calls = {sampled_malloc, sampled_calloc, sampled_realloc,
                                        sampled_free};

void sampled_set_gap(uint64_t gap)
{
    mean_gap = gap;
}

/* Writing zeros would make each child of a fork copy a megabyte. Locked pages can't be dropped. */
static void clear_filters(void)
{
    if (madvise(&sampled_filters, sizeof(sampled_filters), MADV_DONTNEED) != 0)
        memset(&sampled_filters, 0, sizeof(sampled_filters));
}

/* It may follow a fork in the midst of a change, so it trusts nothing that it finds. */
void sampled_forget(void)
{
    if (blocks.entries)
        clear_filters();
    blocks = (struct block_table){0};
    sums.live_blocks_variance = sums.live_bytes_variance = 0;
    own.mean_gap = sampled_countdown = 0;
}

READS_RACILY struct sampled_sums sampled_sums(void)
{
    return sums;
}

const struct block_table *sampled_blocks(void)
{
    return &blocks;
}
