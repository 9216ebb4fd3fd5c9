/* What the unwinder and the allocator hooks need to know of AArch64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "util/compiler.h"

/* The kernel maps nothing higher, unless it is asked to. */
enum { ARCH_ADDRESS_BITS = 48 };

/* DWARF register numbers. */
enum { ARCH_FP = 29, ARCH_SP = 31, ARCH_PC = 32, ARCH_REGISTERS };

/* For a perf event's sample_regs_user: the general registers and the program counter. */
#define ARCH_PERF_REGISTERS (((uint64_t)1 << 33) - 1)

/* Whether the caller's stack begins right above the saved frame pointer and return address. */
enum { ARCH_FRAME_RECORD_ENDS_FRAME = false };

/* The code address in a saved return address, whose top bits may hold an authentication code. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
    return saved & (((uintptr_t)1 << 48) - 1);
}

/* Identifies the highest set bit, by a number under 64. */
static inline uintptr_t arch_magnitude(uintptr_t nonzero)
{
    return __builtin_clzl(nonzero);
}

/* A system call by the agent's own instruction, so that no profiler takes it for the program's. It
 * leaves errno alone, and returns an error negated. */
ALWAYS_INLINE long arch_syscall(long number, long first, long second, long third, long fourth)
{
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8) : "memory");
    return x0;
}

ALWAYS_INLINE uintptr_t arch_stack_pointer(void)
{
    uintptr_t sp;
    __asm__("mov %0, sp" : "=r"(sp));
    return sp;
}

/* Returns whether it wrapped. */
static inline bool arch_subtract(uint64_t *from, uint64_t amount)
{
    return __builtin_sub_overflow(*from, amount, from);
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
