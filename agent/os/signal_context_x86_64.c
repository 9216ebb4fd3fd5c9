#include "os/signal_context.h"

#include <ucontext.h>

uintptr_t signal_context_pc(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

uintptr_t signal_context_sp(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
}

bool signal_context_is_protection_fault(const void *context)
{
    enum { GENERAL_PROTECTION = 13 };
    return ((const ucontext_t *)context)->uc_mcontext.gregs[REG_TRAPNO] == GENERAL_PROTECTION;
}
