/* Running a function on a short-lived thread with a descriptor table of its own.
 *
 * A system call that returns a descriptor holds the lowest free number for as long as it takes. In
 * the program's table, a slow one would make the program's dup2() fail or wait.
 */
#pragma once

#include <stdbool.h>

/* Returns once the thread is gone, or false if there was none. The function shares the caller's
 * thread-local storage. Call it under the command lock. */
bool helper_thread_run(void (*function)(void *argument), void *argument);
