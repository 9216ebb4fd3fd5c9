/* What the rest of the agent may ask of the heap tracker, beside its struct backend. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Sums over all threads since tracking first started; dump and zero don't reset them. They are
 * estimates in sampled mode, and may lag a busy thread by a few thousand calls. */
struct heap_levels {
    uint64_t allocs, bytes;
    uint64_t live_bytes;
};

/* Cheap enough to call many times a second. False if the tracker isn't running. */
bool heap_read_levels(struct heap_levels *levels);

/* Call after dlclose: addresses may come to mean other code. */
void heap_code_unloaded(void);

/* Blocks that the program carves out of its own pool. They never collide with the malloc block
 * that holds them. `frame` is __builtin_frame_address(0) of the function that the program called.
 */
void heap_pool_allocated(void *block, uint64_t size, void *frame);
void heap_pool_freed(void *block);

/* For an agent that was loaded late, and so is not in front of the allocator: looks the allocator
 * up in the global scope instead of behind the agent, and marks dumps as missing earlier blocks. */
void heap_bind_late(void);

/* The hook for an allocator function, by its symbol, or NULL. For redirecting a module's calls. */
void *heap_hook_for(const char *symbol);
