/* Taking parts out of a profile. */
#pragma once

#include "model/patterns.h"

/* Keeps only the cost that is under (or, to ignore, that is not under) a matching function. */
void filter_focus(struct profile *profile, const struct word_list *patterns);
void filter_ignore(struct profile *profile, const struct word_list *patterns);

/* In a profile of stacks, keeps only the samples at nodes whose mark is `keep`. */
void filter_stacks(struct profile *profile, const bool *under, bool keep);

/* Charges inlined calls to the functions that hold them. */
void filter_inlines(struct profile *profile);
