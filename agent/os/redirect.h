/* Putting a late agent where preloading would have put it.
 *
 * Each function that the agent exports is a hook for the function of that name. All that leads to
 * the original is turned to the hook: what os/rebind.h covers, so that dlopen needs no wrapper,
 * and the loader's private pointers to the allocator.
 *
 * Nothing is remembered but the pairs of addresses, so turning back is the same walk.
 */
#pragma once

#include <stdbool.h>

enum direction { TO_HOOKS, TO_ORIGINALS };

/* Pairs each hook with its original. Call it only while nothing is redirected. */
void redirect_prepare(void);

/* The original that was paired with a hook, or NULL. */
void *redirect_original(const char *symbol);

/* Returns false, with errno set, as rebind() does. */
bool redirect_calls(enum direction direction);
