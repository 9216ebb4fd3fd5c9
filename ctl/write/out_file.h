/* The file that -o names. "-" is standard output. Each function reports its own failure. */
#pragma once

#include <stdio.h>

/* Returns -1 if writing there would destroy the input, which may be NULL. */
int out_file_check(const char *path, const char *input);

/* Open it only once there is something to write, so that a failure leaves an older file alone. */
FILE *out_file_open(const char *path);

/* Returns 0, or -1 if any write failed. */
int out_file_close(FILE *stream, const char *path);
