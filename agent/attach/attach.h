/* An agent that came late, through dlopen, and so stands in front of nothing. */
#pragma once

#include <stdbool.h>

#include "base/backend.h"

/* Whether the agent was loaded into a running process. Safe at any time: it calls nothing. */
bool attach_is_late(void);

/* For a late agent, what dlsym(RTLD_NEXT) is for a preloaded one. While calls are redirected,
 * dlsym itself finds the hooks. */
void *attach_original(const char *symbol);

/* Gives the program its original calls back. A thread may still be inside a hook, or have copied
 * a hook's address, so hooks must go on working. */
bool attach_undo(struct failure *failure);
