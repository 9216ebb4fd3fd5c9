#include <ucontext.h>

#include "cpu/walker.h"

uintptr_t context_pc(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}
