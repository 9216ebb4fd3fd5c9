/* Putting a late agent where preloading would have put it.
 *
 * Each function that the agent exports is a hook for the function of that name. Three kinds of
 * pointer lead to the original, and all are turned to the hook:
 *
 * - its entry in the symbol table of the library that defines it. This one serves whatever the
 *   loader binds later: lazy calls, dlsym, and libraries that are yet to be opened, from their
 *   constructors on. So dlopen needs no wrapper;
 * - the imports that the loader has bound already;
 * - the loader's private pointers to the allocator.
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

/* Returns false, with errno set, if some page couldn't be written. */
bool redirect_calls(enum direction direction);
