/* Why resident memory exceeds the heap: its split at this moment.
 *
 * The kernel gives the totals of file, shared and anonymous pages. Of the anonymous ones, those in
 * the allocator's arenas, in large blocks, in stacks and in the agent's tables are counted where
 * they lie, and the rest is "other". Nothing asks the allocator: mallinfo() walks every free block
 * under an arena's lock.
 */
#pragma once

#include <stdbool.h>

#include "util/text.h"

/* Adds "memory" to a JSON object, or nothing if /proc doesn't say. `untracked` tells that the heap
 * holds blocks which the tracker never saw. */
void resident_describe(bool untracked, struct text *json);
