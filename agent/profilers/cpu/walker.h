/* Taking an interrupted thread's stack: with the agent's unwinder, or on request with gperftools.
 */
#pragma once

#include <ucontext.h>

#include "profilers/stack_queue.h"

/* gperftools starts from the handler's own frames. */
enum {
    WALKER_HANDLER_FRAMES = 12,
    WALKER_BUFFER_SIZE = WALKER_HANDLER_FRAMES + QUEUED_DEPTH_MAX + 1
};

/* Reads the setting, and loads gperftools if that asks for it. */
void walker_load(void);

const char *walker_name(void);

/* A sentence on why the walker is not the one that was asked for, or NULL. */
const char *walker_problem(void);

/* Call it in a signal handler, with every signal blocked. */
struct backtrace walker_walk(const ucontext_t *context, uintptr_t buffer[WALKER_BUFFER_SIZE]);
