/* The agent's side of profctl.h. */
#pragma once

#include <stdbool.h>

/* Whether the loader binds the header's calls to the agent, as it does after preloading. */
bool calls_are_interposed(void);
