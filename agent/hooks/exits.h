/* The two halves of a hook for exec. `path` is NULL unless it is the file's own. */
#pragma once

#include <stdbool.h>

bool before_exec(const char *path, char *const environment[]);

/* Takes what before_exec() and the failed exec returned, and returns the latter. */
int after_exec(bool prepared, int result);
