/* The agent's memory. It comes from mmap and never from the host's allocator, is zero-filled, and
 * becomes resident only where it is touched. Everything here is safe in a signal handler, keeps
 * errno, and returns NULL when the kernel refuses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

void *pages_map(size_t size);

/* Maps this much at once, for the next calls of pages_map() to share. Only the first call counts.
 * What they leave over stays mapped. */
void pages_expect(size_t size);

/* madvise, for advice that the kernel is free to ignore. */
void pages_advise(void *block, size_t size, int advice);

/* Zeroes whole pages, by giving them back unless they are locked. */
void pages_zero(void *block, size_t size);

/* For a block that will be touched all over, such as a hash table: this saves the page faults. */
void *pages_map_dense(size_t size);

/* Takes NULL too. */
void pages_unmap(void *block, size_t size);

/* Makes room for `count` items in a growing array, which may move. Begin with NULL and 0. */
bool pages_reserve(void *pointer_to_items, size_t *capacity, size_t count, size_t item_size);

/* Visits each of the agent's mappings. One may be gone by the time that it is visited. */
void pages_each(void (*visit)(uintptr_t start, size_t size, void *context), void *context);
