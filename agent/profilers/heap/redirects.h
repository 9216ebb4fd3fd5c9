/* Calls that would go past the exported hooks.
 *
 * A module opened with RTLD_DEEPBIND finds glibc's malloc before the agent's. And jemalloc,
 * mimalloc and tcmalloc have entry points that never reach malloc, such as their operator new.
 * The agent can't export those: a program that probes for mallocx would find it, and a C++ plugin
 * of a C program would get an operator new with nothing behind it. So when tracking starts, the
 * allocator's own symbols, and the imports already bound to them, are pointed at hooks. So are mmap
 * and its like, which thus cost an idle agent nothing.
 */
#pragma once

#include <stdbool.h>

/* Returns false if some call couldn't be redirected. */
bool redirects_apply(void);
void redirects_undo(void);
