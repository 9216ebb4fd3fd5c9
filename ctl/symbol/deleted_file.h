/* A binary that has been deleted or replaced, taken from a process that still has it mapped. */
#pragma once

#include "model/profile.h"

/* Returns a descriptor of a file with the module's build ID, or -1. */
int deleted_file_open(int pid, const struct module *module);
