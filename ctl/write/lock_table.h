/* The table of a wall profile's locks. */
#pragma once

#include "write/table.h"

/* Shows nothing if no lock was waited for. */
void output_locks(struct output *output, const struct profile *profile);
