/* Copies some of a profile's samples into a new profile, with only the stacks that they use. */
#pragma once

#include "model/profile.h"

/* Says whether to take the samples and edges of one thread in one of the chosen sources. */
typedef bool thread_predicate(void *context, uint32_t source, uint32_t thread);

/* `sources` says by source which to take. The time grows with what is taken, not with the whole. */
struct profile *profile_extract(const struct profile *whole, const bool *sources,
                                thread_predicate *wants_thread, void *context) NEVER_NULL;
