/* Hooks for the C library's locks. The agent doesn't export them: they are bound only while the
 * profiler runs. */
#pragma once

#include <stdbool.h>

/* False if some of the program's calls could not be redirected. */
bool lock_hooks_bind(void);
void lock_hooks_unbind(void);

void lock_hooks_thread_started(void);
void lock_hooks_after_fork(void);
