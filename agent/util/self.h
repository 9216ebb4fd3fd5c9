/* Telling the agent's work from the program's.
 *
 * Between self_enter() and self_leave() a thread works for the agent: the heap tracker ignores what
 * it allocates, and the CPU profiler counts its samples as overhead. The control thread enters once
 * and never leaves.
 */
#pragma once

#include <stdbool.h>

#include "util/compiler.h"

/* Volatile because signal handlers on the same thread read it. */
extern HIDDEN _Thread_local volatile unsigned self_depth;

static inline void self_enter(void)
{
    self_depth++;
}

static inline void self_leave(void)
{
    self_depth--;
}

static inline bool self_busy(void)
{
    return self_depth != 0;
}

/* An allocator hook marks its work with this depth, and the agent's other work adds to it. */
enum { DEPTH_IN_HOOK = 1 << 16 };

/* Like self_busy(), but without that mark, which a signal handler's longjmp leaves behind. */
static inline bool self_at_work(void)
{
    return self_depth % DEPTH_IN_HOOK != 0;
}

/* For the allocator hooks, which can't afford an increment and a decrement. */
ALWAYS_INLINE unsigned self_get_depth(void)
{
    return self_depth;
}

ALWAYS_INLINE void self_set_depth(unsigned depth)
{
    self_depth = depth;
}
