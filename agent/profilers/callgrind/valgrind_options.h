/* The options that valgrind was launched with. No request tells them, so they are read from where
 * valgrind read them: its two .valgrindrc files, VALGRIND_OPTS and its command line. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct valgrind_options {
    char out_file[PATH_MAX]; /* absolute; of valgrind's escapes only %p and %% are left */
    bool collects;           /* whether a thread counts until it toggles */
    const char *obstacle;    /* why the agent can't work with them, or NULL */
};

/* Call it as the agent loads, before the program can change its folder or environment. */
void valgrind_options_read(struct valgrind_options *options);

/* Fills in this process's id. */
void valgrind_expand(const char *pattern, char path[PATH_MAX]);
