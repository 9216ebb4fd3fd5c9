/* The checks before an attach. They read /proc, and leave the process untouched. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "target/process.h"

/* The threads that can be stopped at once: those that are running or in an interruptible sleep. */
pid_list stoppable_threads(pid_t pid);

/* Returns a living thread, through which /proc shows the process, or -1 with a message. */
pid_t preflight_check(pid_t pid);

/* Reports why the kernel refused access to a thread. False if the thread has simply ended. */
bool explain_access_error(pid_t tid, int error);

/* The first word of a field in /proc/TID/status, as a number; -1 if there is none. */
long status_number(pid_t tid, const char *field);
