/* What the fast unwinder needs to know of x86-64. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

/* DWARF register numbers. */
enum { ARCH_FP = 6, ARCH_SP = 7 };

/* The code address in a saved return address. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
    return saved;
}

/* The return address, from what unw_backtrace() gives. */
static inline uintptr_t arch_unwound_address(uintptr_t address)
{
    return address;
}

/* Where the function of a context fresh from makecontext() will return to. */
static inline uintptr_t arch_context_return(const ucontext_t *context)
{
    return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}
