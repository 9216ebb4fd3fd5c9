/* Leaks that the user knows of, and has listed in a file. */
#pragma once

#include "model/patterns.h"

/* Takes out the stacks in which a function, a source file or a module matches a pattern of
 * LeakSanitizer's kind, and notes what each pattern took. */
void suppressions_apply(struct profile *profile, const struct word_list *patterns);
