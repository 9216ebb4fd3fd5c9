/* The blocks from before the agent's constructor, such as those of other libraries' constructors.
 * They are in no profile, but a search for leaks must follow the pointers in them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Does nothing after early_blocks_end(). */
void early_blocks_note(const void *block, size_t size);
void early_blocks_end(void);

/* Some may have been freed since. Returns false if there were too many to remember. */
bool early_blocks_each(void (*visit)(uintptr_t start, uintptr_t end, void *context), void *context);
