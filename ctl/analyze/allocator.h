/* Telling the allocator's code from the program's, in a CPU profile. */
#pragma once

#include "model/profile.h"

/* By node: whether it runs within a call to the allocator. The caller frees them. */
bool *allocator_nodes(const struct profile *profile) NEVER_NULL;
