#include "os/signal_context.h"

#include <ucontext.h>

uintptr_t signal_context_pc(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}

uintptr_t signal_context_sp(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.sp;
}

bool signal_context_is_protection_fault(const void *context)
{
    (void)context;
    return false;
}
