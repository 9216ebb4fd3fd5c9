/* What the program may do, going by the functions that it and its libraries import.
 *
 * Start-up skips or postpones the work that serves only what the program can't do. Ask in the
 * agent's constructor: the answer leaves out the modules that the C library loads later.
 */
#pragma once

#include <stdbool.h>

struct abilities {
    bool uses_loader;   /* and so can reach the C library's functions past the agent's exports */
    bool runs_programs; /* by exec, or in a child */
};

struct abilities imports_survey(void);
