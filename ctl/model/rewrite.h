/* Replaces each frame of a profile by any number of others, and rebuilds the tree. Resolving
 * symbols, hiding inlined calls and grouping by file are all done this way. */
#pragma once

#include "model/profile.h"

NAMED_VECTOR(frame_list, struct frame);

/* Appends the replacements of `old`, outermost first. It may add functions to the profile. */
typedef void frame_rewriter(void *context, struct profile *profile, const struct frame *old,
                            struct frame_list *replacements);

void profile_rewrite(struct profile *profile, frame_rewriter *rewriter, void *context);
