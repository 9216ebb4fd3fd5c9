/* The agent's life in a process: active from its load until an exit, an exec or a detach.
 *
 * The first group is called without the command lock, on a thread of the program's, and keeps
 * errno.
 */
#pragma once

#include "output/span.h"
#include "util/failure.h"

/* False before load, after the last phase, and in a child of vfork or clone. */
bool agent_is_active(void);

/* For a child of clone, whose stack may be a small array on the main one. */
void agent_expect_small_stack(void);

/* Saves the last phase and removes the socket. Safe in a signal handler, as are the next ones. */
void agent_exit(void);
void agent_end_for_signal(void);

/* If it returns true and the exec fails, call agent_after_failed_exec(). */
bool agent_before_exec(bool keeps_agent);
void agent_after_failed_exec(void);

/* Saves the last phase and leaves the process for good, making no further system call in it. */
void agent_retire(const char *why);

/* Runs one request line, without its newline, on the calling thread. Returns the reply's code, or
 * NULL for success. Not for signal handlers. */
const char *control_request(const char *line);

/* The rest needs the command lock. */

/* A failure leaves the agent active, but with no socket. */
bool agent_activate(struct failure *failure);
void agent_deactivate(void);

/* Saves the last phase and deactivates, with a note if a profiler was running. */
void agent_leave(const char *why);

/* Ends the last phase; and takes that back, if the process lives on after all. */
void agent_end_for_exit(void);
void agent_resume(void);

/* The verb. Returns its code. */
const char *agent_detach(const char *phase, struct span_output *output, struct failure *failure);
