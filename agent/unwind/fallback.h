/* Whole stacks from libunwind: for frames that the rules don't cover, and to check the rest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "unwind/caller.h"

struct backtrace {
    void **addresses; /* from the hook's caller outward */
    size_t depth;     /* at most DEPTH_MAX */
    bool truncated;
};

/* Loads libunwind, which a hook can't safely do. Returns the cause of a failure, or NULL. */
const char *fallback_load(void);

/* The buffer needs room for the agent's own frames too. Without libunwind, the result is the
 * hook's caller alone. */
struct backtrace fallback_unwind(struct caller caller, void **buffer, size_t capacity);
