/* Starting a program with the agent preloaded. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "model/patterns.h"

struct launch {
    char **program;        /* its command line, ending in NULL */
    const char *folder;    /* NULL for the default */
    struct word_list tags; /* each KEY=VALUE */
    bool replace, background;
    double keep; /* how many phases, or 0 for all */

    bool profilers[PROFILE_OTHER]; /* by kind */
    bool paused, find_leaks;
    bool must_patch; /* the program is not to run if its functions can't be patched */
    const char *heap_mode, *cpu_hz, *dump_every, *dump_at_live; /* each may be NULL */
    struct word_list valgrind_options;
};

/* Runs the program to its end, or in the background until its agent answers. Returns the exit
 * status. If a signal ended the program, it ends the client too. */
int launch_run(const struct launch *launch);
