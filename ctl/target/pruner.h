/* The process that deletes old phases for "run --keep", also after "run --background" is over. */
#pragma once

#include <sys/types.h>

/* It is no child of the caller's, and ends once the program and the recording's other processes
 * have. */
void pruner_start(const char *folder, pid_t program);
