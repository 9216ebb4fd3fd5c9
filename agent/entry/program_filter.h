/* PROFCTL_ONLY_PROGRAMS: which processes of a tree get an agent at all. */
#pragma once

#include <stdbool.h>

/* Call it as the agent loads. True if the variable is unset. */
bool program_is_wanted(int count, char **arguments);
