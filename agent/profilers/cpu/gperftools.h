/* gperftools' stack walker.
 *
 * Its collector is not used. That knows no threads, aborts the program when a write fails, prints
 * on the program's standard error, and holds a spin lock that a fork can leave taken.
 */
#pragma once

#include "profilers/cpu/walker.h"
#include "util/failure.h"

bool gperftools_load(struct failure *failure);

/* The stack is empty if the walk never reached the interrupted instruction, `pc`. */
struct backtrace gperftools_walk(const ucontext_t *context, uintptr_t pc,
                                 uintptr_t buffer[WALKER_BUFFER_SIZE]);
