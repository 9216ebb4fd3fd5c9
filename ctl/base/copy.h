/* Copying files. */
#pragma once

#include <stdbool.h>

/* Copies a whole file to another's position. Returns false, and sets errno, on failure. */
bool copy_contents(int from, int to);

/* The copy gets its name only when it is whole. Returns 0, or an errno value. */
int copy_to_new_file(int from, const char *path);
