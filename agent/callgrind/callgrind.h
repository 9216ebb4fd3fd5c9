/* What the rest of the agent may ask of valgrind, beside the struct backend. */
#pragma once

#include <stdbool.h>

/* Under any of its tools. Always false in a build without its headers. */
bool callgrind_under_valgrind(void);

/* Whether this thread works for the agent from now on, so that callgrind shouldn't count it. Calls
 * don't nest. The control thread calls it each time it wakes, since a start undoes it. */
void callgrind_set_apart(bool apart);
