/* What the rest of the agent may ask about valgrind. Both are false in a build without it. */
#pragma once

#include <stdbool.h>

/* Under any of its tools. */
bool callgrind_under_valgrind(void);
bool callgrind_is_tool(void);
