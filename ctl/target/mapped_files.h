/* The binaries that a process runs, taken from the process itself. In a container their paths mean
 * nothing on the host. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "symbol/symbolizer.h"

/* The file that is mapped at an address, open for reading, or -1. */
int mapped_file_open(pid_t pid, uint64_t address);

/* Calls `take` with each binary's path and a descriptor, which it must close. It leaves out the
 * host's own files. */
void mapped_files_visit(pid_t pid, void (*take)(void *context, const char *path, int fd),
                        void *context);

/* Lets a symbolizer without a recording use them. */
void mapped_files_provide(pid_t pid, struct symbolizer *symbolizer);
