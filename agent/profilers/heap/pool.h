/* Blocks that the program carves out of its own pool. They never collide with the malloc block
 * that holds them, and are counted exactly in either mode. */
#pragma once

#include <stddef.h>

void pool_allocated(void *block, size_t size);
void pool_freed(void *block);
void pool_forget(void);
