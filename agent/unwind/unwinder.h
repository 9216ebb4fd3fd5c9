/* Taking a whole stack, from any registers.
 *
 * It steps by .eh_frame, and by frame pointers through code that has no tables. It takes no lock,
 * calls neither malloc nor the loader, keeps errno, and doesn't fault on a bad pointer. So it may
 * run in a signal handler, given UNWIND_STACK_BYTES of stack.
 */
#pragma once

#include "unwind/memory.h"
#include "unwind/registers.h"

enum { UNWIND_STACK_BYTES = 8 << 10 };

/* Each address is one past a byte of the instruction that it stands for: a return address, or 1
 * more than the address of an instruction that was interrupted. */
struct backtrace {
    uintptr_t *addresses; /* from the innermost frame outward */
    size_t depth;
    bool truncated;        /* it lacks its outer frames */
    bool has_interruption; /* one of its frames was interrupted, as by a signal */
};

/* Without a copy, the registers must be those of a frame of the calling thread. With one, nothing
 * else of the stack is read. The result has at least one frame. */
struct backtrace unwind(const struct registers *start, const struct stack_copy *copy,
                        uintptr_t *buffer, size_t capacity);

/* Steps from a frame of the calling thread's to the first that isn't the agent's, and keeps every
 * register that can be known. False, with the registers as they were, if it gets stuck. */
bool unwind_out_of_agent(struct registers *registers);

/* The return address with which a makecontext() stack ends. Unwind tables don't mark it. */
uintptr_t unwind_context_end(void);
