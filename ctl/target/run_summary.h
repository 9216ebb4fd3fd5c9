/* The end of a launch in the foreground. */
#pragma once

#include "target/launch.h"

/* Saves the symbols, and says in a few lines on standard error what the recording holds. It reads
 * the index alone, and no profile. */
void run_summary_print(const struct launch *launch, pid_t pid, const char *folder, int wait_status);
