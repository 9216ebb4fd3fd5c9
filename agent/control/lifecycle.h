/* The agent's life in a process: from load, through fork, to exit or exec.
 *
 * All but agent_detach() are called without the command lock, on a thread of the program's, and
 * keep errno.
 */
#pragma once

#include "base/backend.h"

/* False before load, after the last phase, and in a child of vfork or clone. */
bool agent_is_active(void);

/* Saves the last phase and removes the socket. Safe in a signal handler, as are the next two. */
void agent_exit(void);

/* If it returns true and the exec fails, call agent_after_failed_exec(). */
bool agent_before_exec(bool keeps_agent);
void agent_after_failed_exec(void);

/* The calling thread's next fork is daemon()'s, whose parent exits past every hook. */
void agent_exit_after_fork(bool exits);

/* Saves the last phase and leaves the process for good, making no further system call in it. */
void agent_retire(const char *why);

/* The verb. Returns its code. */
const char *agent_detach(const char *phase, struct span_output *output, struct failure *failure);

/* For start-up, under the command lock. A failure leaves the agent active, but with no socket. */
bool agent_activate(struct failure *failure);
void agent_deactivate(void);

/* For pthread_atfork. */
void agent_before_fork(void);
void agent_after_fork_in_parent(void);
void agent_after_fork_in_child(void);
