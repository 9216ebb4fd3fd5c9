/* Taking an interrupted thread's stack, with gperftools.
 *
 * Only its stack walker and its file format are used. Its own collector knows no threads, aborts
 * the program when a write fails, prints on the program's standard error, and holds a spin lock
 * that a fork can leave taken.
 */
#pragma once

#include <stddef.h>

#include "util/failure.h"

enum { WALK_DEPTH_MAX = 256, WALK_HANDLER_FRAMES = 8 };

struct walk {
    void **frames; /* the interrupted instruction, then return addresses */
    size_t depth;
    bool truncated;
    void *space[WALK_HANDLER_FRAMES + WALK_DEPTH_MAX + 1];
};

/* False if loading the library would start a profiler of its own. */
bool walker_probe(struct failure *why_not);
bool walker_load(struct failure *failure);

/* Whether this thread is running the library's constructors. */
bool walker_is_loading(void);

/* Call it in a signal handler, inside self_enter(), with every signal blocked. */
void walker_walk(struct walk *walk, void *context);
