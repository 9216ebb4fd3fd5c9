/* What the rest of the agent may ask of the heap tracker, beside its struct backend. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Sums over all threads since tracking first started; dump and zero don't reset them. They are
 * estimates in sampled mode. */
struct heap_levels {
    uint64_t allocs, bytes;
    uint64_t live_bytes;
};

/* Cheap enough to call many times a second. False if the tracker isn't running. */
bool heap_read_levels(struct heap_levels *levels);

bool heap_is_sampling(void);

/* Visits the known live blocks of 128 KiB or more. The visitor must not allocate. */
void heap_each_large_block(void (*visit)(uintptr_t address, uint64_t size, void *context),
                           void *context);

/* Blocks that the program carves out of its own pool. They never collide with the malloc block
 * that holds them, and are counted exactly in either mode. */
void heap_pool_allocated(void *block, uint64_t size);
void heap_pool_freed(void *block);

/* At each attach: takes the allocator from attach_original(), forgets the live blocks, whose frees
 * may have been missed, and marks dumps as lacking the blocks from before. */
void heap_bind_late(void);

/* At a detach: undoes the tracker's own redirections, such as that of operator new. */
void heap_restore_calls(void);
