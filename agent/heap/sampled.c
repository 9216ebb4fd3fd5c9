#include "heap/sampled.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/pages.h"
#include "heap/arch.h"
#include "heap/sampler.h"
#include "heap/tracker.h"

/* Two filters count the sampled blocks at each index. The first goes by page, so that the frees of
 * a program that works in few pages read few cache lines. The second sorts out the rest. */
enum { PAGE_FILTER_BITS = 20, BLOCK_FILTER_BITS = 16 };

static uint8_t page_filter[1 << PAGE_FILTER_BITS], block_filter[1 << BLOCK_FILTER_BITS];
static struct block_table blocks;
static struct sampled_sums sums;
static _Atomic uint64_t mean_gap;

_Thread_local uint64_t sampled_countdown;
static _Thread_local struct {
    uint64_t random;
    uint64_t mean_gap; /* with which the countdown was drawn; 0 before the first time */
    uint64_t drawn;
} own;

ALWAYS_INLINE uint8_t *page_count(const void *block)
{
    return &page_filter[(uint32_t)(uintptr_t)block >> (32 - PAGE_FILTER_BITS)];
}

ALWAYS_INLINE uint8_t *block_count(const void *block)
{
    return &block_filter[spread((uintptr_t)block, BLOCK_FILTER_BITS)];
}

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
    change_count(page_count(block), change);
    change_count(block_count(block), change);
}

bool sampled_put(const void *block, struct live_block live)
{
    if (!heap_lock())
        return false;
    bool placed = blocks_put(&blocks, block, live);
    if (placed)
        change_live(block, live.weight, 1);
    heap_unlock();
    return placed;
}

struct live_block sampled_take(const void *block)
{
    struct live_block taken = {0};
    if (!__atomic_load_n(block_count(block), __ATOMIC_RELAXED) || !heap_lock())
        return taken;
    taken = blocks_take(&blocks, block);
    if (taken.site != SITE_NONE)
        change_live(block, taken.weight, -1);
    heap_unlock();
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
    own.drawn = sampled_countdown = sampler_gap(&own.random, own.mean_gap);
}

/* An empty block must have a chance too. */
ALWAYS_INLINE uint64_t extent(size_t size)
{
    return size + 1;
}

/* Counters are whole numbers. Rounding up by chance keeps the estimate unbiased. */
static struct weight weigh(size_t size, uint64_t gap)
{
    uint64_t count = (uint64_t)(sampler_weight(extent(size), gap) + sampler_uniform(&own.random));
    return (struct weight){count, count * size};
}

static void add_to_sums(struct weight weight, size_t size)
{
    if (!heap_lock())
        return;
    double variance = (double)weight.blocks * (double)(weight.blocks - 1);
    sums.samples++;
    sums.allocs_variance += variance;
    sums.bytes_variance += variance * (double)size * (double)size;
    heap_unlock();
}

static void take_sample(void *block, size_t size, uint64_t gap, struct caller caller)
{
    struct heap_thread *thread = account_enter();
    if (!thread)
        return;
    uint32_t site = thread_find_site(thread, caller, size_class_of(size));
    if (site != SITE_NONE) {
        struct weight weight = weigh(size, gap);
        account_allocation(thread, site_at(site), block, weight);
        add_to_sums(weight, size);
        if (!sampled_put(block, (struct live_block){site, true, weight}))
            account_lost_block(site, weight);
    }
    account_leave();
}

void sampled_allocated(void *block, size_t size, struct caller caller)
{
    if (!own.mean_gap)
        draw();
    if (extent(size) <= sampled_countdown) {
        sampled_countdown -= extent(size);
        return;
    }
    uint64_t gap = own.mean_gap;
    draw();
    take_sample(block, size, gap, caller);
}

bool sampled_was_last(void)
{
    return sampled_countdown == own.drawn;
}

/* Everything rare goes to the general hooks by a tail call, so these need no stack frame. Putting
 * the bytes back afterwards lets the usual case be one subtraction in memory. */
ALWAYS_INLINE bool passes(size_t size)
{
    if (LIKELY(!arch_subtract(&sampled_countdown, extent(size))))
        return true;
    sampled_countdown += extent(size);
    return false;
}

ALWAYS_INLINE bool may_be_sampled(const void *block)
{
    return UNLIKELY(*page_count(block)) && *block_count(block);
}

static void *sampled_malloc(size_t size)
{
    return passes(size) ? real.hot.malloc(size) : general_calls.malloc(size);
}

static void *sampled_calloc(size_t count, size_t size)
{
    return passes(count * size) ? real.hot.calloc(count, size) : general_calls.calloc(count, size);
}

static void *sampled_realloc(void *block, size_t size)
{
    if (may_be_sampled(block) || !passes(size))
        return general_calls.realloc(block, size);
    return real.hot.realloc(block, size);
}

static void sampled_free(void *block)
{
    if (may_be_sampled(block))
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

/* It may follow a fork in the midst of a change, so it trusts nothing that it finds. */
void sampled_forget(void)
{
    if (blocks.entries) {
        memset(page_filter, 0, sizeof(page_filter));
        memset(block_filter, 0, sizeof(block_filter));
    }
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
