/* Setting the agent's own work apart from the program's. */
#pragma once

#include "model/profile.h"

/* Takes the agent's hooks out of stacks and calls, so that the program calls malloc as it would
 * without them. In a graph, their cost becomes each metric's overhead. Needs no names. */
void overhead_set_apart(struct profile *profile);
