/* The registers that a signal handler is given. Each architecture has a file for this. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

uintptr_t signal_context_pc(const void *context);
uintptr_t signal_context_sp(const void *context);

/* Whether a SIGSEGV with the code SI_KERNEL comes from the instruction, as for a pointer that isn't
 * canonical. The kernel also sends one when another signal's frame doesn't fit on the stack. */
bool signal_context_is_protection_fault(const void *context);
