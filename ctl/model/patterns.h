/* The user's regular expressions (POSIX extended), matched against the names of functions. */
#pragma once

#include <regex.h>

#include "model/profile.h"

NAMED_VECTOR(word_list, const char *);

/* Returns 0, or -1 with a message that names the fault. */
int pattern_compile(regex_t *regex, const char *pattern, int flags);
bool pattern_is_valid(const char *pattern); /* with the same message */

/* Sets the marks of the functions that match, and returns how many do. A pattern also matches a
 * name that is equal to it, or to it and a parameter list, so names can be pasted from a table. */
size_t pattern_mark(const struct profile *profile, const char *pattern, bool *marks);

/* By function: whether any of the patterns matches it. The caller frees the marks. */
bool *patterns_mark(const struct profile *profile, const struct word_list *patterns) NEVER_NULL;
