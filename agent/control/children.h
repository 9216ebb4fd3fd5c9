/* Lines of the index about a process's children, which can't speak for themselves if they never get
 * the agent or are killed. All of this is called without the command lock, keeps errno, and does
 * nothing while no profiler runs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

/* Whether a program that this process starts ought to be in the recording. */
bool children_are_expected(void);

/* `time` is CLOCK_REALTIME, from before the child was made. `program` may be NULL. */
void children_note_birth(pid_t pid, const char *program, uint64_t time);

/* In a child of vfork or clone, which must not change the agent's memory: before its exec, and
 * again if that fails. Returns whether it wrote a line. */
bool children_note_own_exec(const char *program, bool failed);

/* Names a program that is about to run and probably won't get the agent. `pid` is 0 for the shell
 * of system() or popen(), which nobody learns. Safe in a child of vfork. `program` may be NULL. */
void children_note_unprofiled(pid_t pid, const char *program, uint64_t time);

/* A wait has found that the child has ended. `usage` may be NULL. */
bool children_are_watched(void);
void children_note_end(pid_t pid, int status, const struct rusage *usage);
