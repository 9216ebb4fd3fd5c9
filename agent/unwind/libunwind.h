/* libunwind, made safe to call from a hook or a signal handler.
 *
 * As it comes, it tests memory by writing to a pipe whose numbers the program may reuse, takes the
 * loader's lock, and leaves its own locks held in a forked child. Its imports are redirected so
 * that it has no pipe, and takes the loader's lock only when the program itself calls it.
 */
#pragma once

#include <stdbool.h>

/* Returns a handle for dlsym, or NULL with the cause in dlerror(). */
void *libunwind_open(void);

/* False while this thread holds one of its locks, which doesn't keep the CPU profiler's signal out.
 * False also in a child that was forked while another thread held one. */
bool libunwind_usable(void);

/* Says that this thread has every signal blocked, which spares two system calls for each frame. */
void libunwind_assume_blocked(bool blocked);
