/* Whether a thread's seccomp filters let the agent work. A new thread inherits them. */
#pragma once

#include <sys/types.h>

/* Runs the filters of a thread that is stopped under ptrace on each system call that the agent
 * makes. Returns 0, or -1 with a message that names the call. */
int seccomp_check(pid_t pid, pid_t tid);
