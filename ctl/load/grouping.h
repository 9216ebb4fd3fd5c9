/* --by: lines, files, classes or objects take the place of functions, for every analysis. */
#pragma once

#include "model/profile.h"

enum grouping {
    BY_FUNCTION,
    BY_LINE,
    BY_FILE,
    BY_CLASS,
    BY_OBJECT,
    BY_PROCESS,
    BY_THREAD,
    BY_REASON
};

#define GROUPING_CHOICES "function|line|file|class|object|process|thread|reason"

const char *grouping_name(enum grouping by);

/* For processes and threads, see tasks.h; for reasons, waits.h. */
void profile_group(struct profile *profile, enum grouping by);
