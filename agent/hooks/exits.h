/* The two halves of a hook for an exec that doesn't look at the file. */
#pragma once

#include <stdbool.h>

bool before_exec(char *const environment[]);

/* Takes what before_exec() and the failed exec returned, and returns the latter. */
int after_exec(bool prepared, int result);
