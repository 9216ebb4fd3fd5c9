/* A pprof file may name frames that viewers should hide, such as its allocator's. */
#pragma once

#include "model/profile.h"

/* Cuts each stack before the outermost frame that the file asks to have dropped. */
void profile_prune(struct profile *profile);
