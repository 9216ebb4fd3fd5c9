#include "profilers/cpu/context.h"

#include <errno.h>
#include <ucontext.h>

uintptr_t context_pc(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}

bool context_call_was_interrupted(const void *context)
{
    return (long)((const ucontext_t *)context)->uc_mcontext.regs[0] == -EINTR;
}
