/* The two halves of a hook for exec. `file` is NULL if only a descriptor names it. With
 * `searches`, a name without a slash is looked up in PATH. */
#pragma once

#include <stdbool.h>

bool before_exec(const char *file, bool searches, char *const environment[]);

/* Takes what before_exec() and the failed exec returned, and returns the latter. */
int after_exec(bool prepared, int result);
