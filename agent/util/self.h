/* Telling the agent's work from the program's.
 *
 * Between self_enter() and self_leave() a thread works for the agent: the heap tracker ignores what
 * it allocates, and the CPU profiler counts its samples as overhead. The control thread enters once
 * and never leaves.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/compiler.h"

/* Volatile because signal handlers on the same thread read them. */
extern HIDDEN _Thread_local volatile unsigned self_depth;
extern HIDDEN _Thread_local void *volatile self_hook_state;

/* The allocator hooks test only one word. It holds the heap tracker's record of the thread, while
 * they may use that; SELF_IN_HOOK while one of them does; or NULL, which makes them look closer. */
#define SELF_IN_HOOK ((void *)1)

ALWAYS_INLINE void *self_get_hook_state(void)
{
    return self_hook_state;
}

ALWAYS_INLINE void self_set_hook_state(void *state)
{
    self_hook_state = state;
}

static inline void self_enter(void)
{
    self_depth++;
    if (self_hook_state != SELF_IN_HOOK)
        self_hook_state = NULL;
}

static inline void self_leave(void)
{
    self_depth--;
}

/* Unlike self_busy(), it ignores a hook's mark, which a signal handler's longjmp leaves behind. */
static inline bool self_at_work(void)
{
    return self_depth != 0;
}

static inline bool self_busy(void)
{
    return self_at_work() || self_hook_state == SELF_IN_HOOK;
}
