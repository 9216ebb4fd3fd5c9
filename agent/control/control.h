/* What the rest of the agent, the calls of profctl.h and an attach may ask of its spine. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/backend.h"

/* Runs one request line, without its newline, on the calling thread. Returns the reply's code, one
 * of protocol.h's, or NULL for success. The reply, if wanted, is appended as a line of JSON. Keeps
 * errno. Not for signal handlers. */
const char *control_request(const char *line, struct text *reply);

/* 0 while there is no control thread. */
pid_t control_thread_id(void);

/* Whether the agent came by dlopen, and so was not in front of anything as the program began. */
bool control_loaded_late(void);

/* Starts an agent that was loaded late, or detached. Either folder may be NULL, for the default.
 * Returns once the socket listens; on failure nothing is left behind. */
bool agent_start_late(const char *runtime_dir, const char *dir, struct failure *failure);
