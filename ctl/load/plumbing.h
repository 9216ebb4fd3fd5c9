/* Charging an allocation to the code that asked for it, not to the allocator's wrappers. */
#pragma once

#include "model/patterns.h"

/* Moves each sample outward, to the first frame that is neither well-known plumbing nor a match of
 * one of the patterns. A stack of nothing but plumbing stays as it is. */
void plumbing_skip(struct profile *profile, const struct word_list *patterns);

bool plumbing_is_known(const char *name);

/* Whether it is a standard library's function, or a thread's start. */
bool plumbing_is_runtime(const char *name);

bool plumbing_is_allocator_library(const char *path);
