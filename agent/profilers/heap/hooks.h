/* The allocator functions that the agent exports.
 *
 * malloc, calloc, realloc and free are each one jump through a table. While the agent idles the
 * table holds the real functions, and in each mode hooks that are written for just that mode.
 */
#pragma once

#include "profilers/heap/allocator.h"

void hooks_route(const struct hot_calls *calls);

/* Until the route changes, most calls skip that jump. The route must hold only the agent's hooks.
 */
void hooks_bind_directly(void);

/* Whether a malloc that stands before the agent's passes its calls on. */
bool hooks_are_reached_by(void *(*other_malloc)(size_t size));
