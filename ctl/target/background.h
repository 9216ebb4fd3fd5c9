/* Launching in the background: the client returns when the program can be driven. */
#pragma once

#include "target/launch.h"

/* In the child: leaves the terminal, and sends the output to a file in the folder. A shell that
 * reads the pid with $(...) would otherwise wait for the program to end. */
int background_detach(const char *folder);

/* In the client: waits for the agent's answer, prints the pid, and returns the exit status. */
int background_await(const struct launch *launch, pid_t pid, const char *folder);
