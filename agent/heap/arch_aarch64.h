/* What the fast unwinder needs to know of AArch64. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

/* DWARF register numbers. */
enum { ARCH_FP = 29, ARCH_SP = 31 };

/* The code address in a saved return address, whose top bits may hold an authentication code. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
    return saved & (((uintptr_t)1 << 48) - 1);
}

/* Where the function of a context fresh from makecontext() will return to. */
static inline uintptr_t arch_context_return(const ucontext_t *context)
{
    return context->uc_mcontext.regs[30];
}
