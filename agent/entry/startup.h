/* What happens as the agent loads: before main if it was preloaded, or on an attach. */
#pragma once

#include "late.h"
#include "util/failure.h"

/* Starts an agent that was attached, perhaps again. Returns once the socket listens; on failure
 * nothing is left behind. */
bool agent_start_late(const struct late_request *request, struct failure *failure);
