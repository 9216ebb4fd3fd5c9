/* Setting the agent's own work apart from the program's. */
#pragma once

#include "model/profile.h"

/* Takes the agent's frames out of stacks, and marks its routines in a graph. Needs no names. */
void overhead_hide_frames(struct profile *profile);

/* Takes the marked routines out of a graph's calls, so that the program calls malloc as it would
 * without them. Their cost becomes each metric's overhead. */
void overhead_remove_hooks(struct profile *profile);
