/* Opening files in a folder that someone else may have written, such as a recording. */
#pragma once

#include <stdbool.h>

/* Opens FOLDER/RELATIVE without following a symbolic link or ".." in RELATIVE. Unless the flags
 * have O_DIRECTORY it must be a regular file, so a FIFO never blocks. Returns -1 with errno. */
int open_beneath(const char *folder, const char *relative, int flags);

/* The cause of such a failure, in words. */
const char *open_beneath_error(int error);

/* Whether the path is relative, has no control character, and no part of it is "", "." or "..". */
bool is_plain_relative_path(const char *path);

/* Opens any path for reading, if it leads to a regular file. Returns -1 with errno. */
int open_regular(const char *path);

/* Root creates and opens files as the folder's owner from the first call until the second. */
void act_as_owner_of(const char *folder);
void act_as_self(void);
