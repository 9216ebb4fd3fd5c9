/* Telling the agent's work from the program's.
 *
 * Between self_enter() and self_leave() a thread works for the agent: the heap tracker ignores what
 * it allocates, and the CPU profiler counts its samples as overhead. The control thread enters once
 * and never leaves.
 */
#pragma once

#include <stdbool.h>

/* Marks a function that the agent puts in front of the host's. All else is hidden. */
#define EXPORT __attribute__((visibility("default")))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Volatile because signal handlers on the same thread read it. */
extern __attribute__((visibility("hidden"))) _Thread_local volatile unsigned self_depth;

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
