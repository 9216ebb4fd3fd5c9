/* Opening a file of another root folder, such as a container's or a sysroot. */
#pragma once

/* Like open(), but "..", absolute paths and links all stay inside `root`. Needs Linux 5.6. */
int open_in_root(const char *root, const char *path, int flags);
