/* The roots of a search for leaks: globals, the threads' registers and stacks, and every mapping
 * that is neither the agent's nor known to be the allocator's. It runs in a copy of the process. */
#pragma once

#include "os/pause.h"
#include "profilers/heap/leak_marks.h"

struct roots {
    const struct pause *pause;
    struct paused_thread caller; /* with a tid of 0 if it is the control thread */
    const char *maps;            /* the original's, which may have more than the copy */
    bool knows_every_block;      /* otherwise the allocator's memory is a root too */
};

/* Begins the marks too. Returns NULL, or why it failed. */
const char *roots_mark_all(const struct roots *roots, struct marks *marks);
