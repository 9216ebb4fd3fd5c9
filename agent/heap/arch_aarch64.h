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

/* A return address from unw_backtrace(), which here may have taken 1 off it. */
static inline uintptr_t arch_unwound_address(uintptr_t reported)
{
    return arch_code_address((reported + 3) & ~(uintptr_t)3);
}

/* Where the function of a context fresh from makecontext() will return to. */
static inline uintptr_t arch_context_return(const ucontext_t *context)
{
    return context->uc_mcontext.regs[30];
}
