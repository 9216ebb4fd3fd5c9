/* Sampled mode: a few allocations are counted, each for the many that it stands for.
 *
 * An allocation that isn't sampled costs a subtraction, and a free one look at a filter.
 */
#pragma once

#include "heap/allocator.h"
#include "heap/blocks.h"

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

/* Use it under heap_lock(). */
const struct block_table *sampled_blocks(void);
