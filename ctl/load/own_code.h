/* Telling the program's own code from that of the system and of standard libraries. */
#pragma once

#include "model/profile.h"

bool function_is_own(const struct function *function);

/* --mine: leaves only those frames, so that each cost goes to the nearest of them. */
void own_code_keep(struct profile *profile);
