/* Counting the calls of a pool's functions, which are patched. Their blocks have metrics of their
 * own, and aren't followed to a free. */
#pragma once

#include "util/failure.h"

/* Takes a list of pools' names, and of FUNCTION:N where the Nth argument is the size. */
bool pool_patches_install(const char *list, struct failure *failure);
bool pool_patches_are_installed(void);

/* Why the last request failed, if the program has any of its functions; or NULL. */
const char *pool_patches_problem(void);
void pool_patches_forget_problem(void);
