/* --by: lines, files, classes or objects take the place of functions, for every analysis. */
#pragma once

#include "model/profile.h"

enum grouping { BY_FUNCTION, BY_LINE, BY_FILE, BY_CLASS, BY_OBJECT };

#define GROUPING_CHOICES "function|line|file|class|object"

const char *grouping_name(enum grouping by);
void profile_group(struct profile *profile, enum grouping by);
