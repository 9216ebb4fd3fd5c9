/* The agent's memory. It comes from mmap and never from the host's allocator, is zero-filled, and
 * becomes resident only where it is touched. Everything here is safe in a signal handler, keeps
 * errno, and returns NULL when the kernel refuses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void *pages_map(size_t size);

/* May move the block. On failure the old block stays as it was. */
void *pages_resize(void *block, size_t old_size, size_t new_size);

/* Takes NULL too. */
void pages_unmap(void *block, size_t size);

/* Makes room for `count` items in a growing array, which may move. Begin with NULL and 0. */
bool pages_reserve(void *pointer_to_items, size_t *capacity, size_t count, size_t item_size);

/* How much of the agent's memory is resident. Slow: for dumps, not for hooks. */
size_t pages_resident(void);
