/* What happens as the agent loads: before main if it was preloaded, or on an attach. */
#pragma once

#include "util/failure.h"

/* Starts an agent that was attached, perhaps again. Either folder may be NULL, for the default.
 * Returns once the socket listens; on failure nothing is left behind. */
bool agent_start_late(const char *runtime_dir, const char *dir, struct failure *failure);
