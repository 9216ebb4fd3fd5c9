/* What the unwinder and the allocator hooks need to know of x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "util/compiler.h"

/* The kernel maps nothing higher, unless it is asked to. */
enum { ARCH_ADDRESS_BITS = 47 };

/* DWARF register numbers. */
enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_PC = 16, ARCH_REGISTERS };

/* For a perf event's sample_regs_user: the general registers and the program counter. */
#define ARCH_PERF_REGISTERS ((uint64_t)0xff01ff)

/* Whether the caller's stack begins right above the saved frame pointer and return address. */
enum { ARCH_FRAME_RECORD_ENDS_FRAME = true };

/* The code address in a saved return address. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
    return saved;
}

/* Identifies the highest set bit, by a number under 64. The instruction is lzcnt, which older
 * processors run as bsr; either result will do. Plain bsr is seven times as slow on AMD. */
static inline uintptr_t arch_magnitude(uintptr_t nonzero)
{
    __asm__("rep bsr %0, %0" : "+r"(nonzero) : : "cc");
    return nonzero;
}

/* A system call by the agent's own instruction, so that no profiler takes it for the program's. It
 * leaves errno alone, and returns an error negated. */
ALWAYS_INLINE long arch_syscall(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

ALWAYS_INLINE uintptr_t arch_stack_pointer(void)
{
    uintptr_t sp;
    __asm__("mov %%rsp, %0" : "=r"(sp));
    return sp;
}

/* Returns whether it wrapped. Compilers take three instructions for this. */
static inline bool arch_subtract(uint64_t *from, uint64_t amount)
{
    bool wrapped;
    __asm__("sub %2, %0" : "+m"(*from), "=@ccc"(wrapped) : "r"(amount));
    return wrapped;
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
