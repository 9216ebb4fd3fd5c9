/* What the unwinder learns from instructions, where tables don't say. Each architecture has a file
 * for this and for registers.h. */
#pragma once

#include "unwind/memory.h"
#include "unwind/registers.h"

/* Whether the instruction before an address is a call. */
bool code_follows_call(const struct memory *memory, uintptr_t address);

/* The function that the instruction before an address calls, if it names one; or 0. */
uintptr_t code_direct_callee(uintptr_t address);

/* Each of these two steps to the caller's registers if the frame is of its kind. */

/* The code that a signal handler returns to. */
bool code_step_over_sigreturn(struct memory *memory, struct registers *registers);

/* An interrupted function that has no frame at the moment: a PLT entry, a prologue, a return. Also
 * a trampoline that only aligns the stack for its call. */
bool code_step_over_frameless(struct memory *memory, struct registers *registers);

/* Works out an unknown frame pointer from the stack pointer and the function's prologue. */
bool code_find_frame_pointer(struct memory *memory, uintptr_t function,
                             struct registers *registers);
