/* Sampled mode: a few allocations are counted, each for the many that it stands for.
 *
 * An allocation that isn't sampled costs a subtraction, and a free one look at a filter.
 */
#pragma once

#include "profilers/heap/allocator.h"
#include "profilers/heap/blocks.h"

/* Sums from which the errors follow. A sample of weight w adds w(w-1) times its value squared. */
struct sampled_sums {
    uint64_t samples;
    double allocs_variance, bytes_variance; /* these only grow */
    double live_blocks_variance, live_bytes_variance;
};

extern HIDDEN const struct hot_calls sampled_calls;

/* The bytes that this thread may allocate before its next sample. */
extern HIDDEN _Thread_local uint64_t sampled_countdown;

void sampled_set_gap(uint64_t mean_gap);
void sampled_forget(void);

void sampled_allocated(void *block, size_t size, struct caller caller);
struct live_block sampled_take(const void *block);
bool sampled_put(const void *block, struct live_block live);

/* Whether this thread has allocated nothing since its last sample. */
bool sampled_was_last(void);

struct sampled_sums sampled_sums(void);

/* Use it under tables_lock(). */
const struct block_table *sampled_blocks(void);

/* The rest is for the hooks to inline. */

/* Two filters count the sampled blocks at each index. The first goes by page, so that the frees of
 * a program that works in few pages read few cache lines. The second sorts out the rest. */
enum { PAGE_FILTER_BITS = 20, BLOCK_FILTER_BITS = 16 };

extern HIDDEN struct sampled_filters {
    _Alignas(4096) uint8_t by_page[1 << PAGE_FILTER_BITS];
    uint8_t by_block[1 << BLOCK_FILTER_BITS];
} sampled_filters;

ALWAYS_INLINE uint8_t *sampled_in_page(const void *block)
{
    return &sampled_filters.by_page[(uint32_t)(uintptr_t)block >> (32 - PAGE_FILTER_BITS)];
}

ALWAYS_INLINE uint8_t *sampled_like(const void *block)
{
    return &sampled_filters.by_block[spread((uintptr_t)block, BLOCK_FILTER_BITS)];
}

ALWAYS_INLINE bool sampled_may_hold(const void *block)
{
    return UNLIKELY(*sampled_in_page(block)) && *sampled_like(block);
}

/* One byte more, so that a block of size 0 can be sampled too. */
ALWAYS_INLINE uint64_t sampled_extent(size_t size)
{
    return size + 1;
}

/* Counts an allocation down, unless it is to be sampled. Putting the bytes back in that case lets
 * the usual one be a single subtraction in memory. */
ALWAYS_INLINE bool sampled_passes(size_t size)
{
    if (LIKELY(!arch_subtract(&sampled_countdown, sampled_extent(size))))
        return true;
    sampled_countdown += sampled_extent(size);
    return false;
}
