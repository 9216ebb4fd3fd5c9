/* The registers that a signal handler is given. Each architecture has a file for this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

uintptr_t context_pc(const void *context);

/* Whether the register for a system call's result holds -EINTR. */
bool context_call_was_interrupted(const void *context);
