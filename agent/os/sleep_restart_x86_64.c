#include "os/sleep_restart.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include "os/syscall_number_x86_64.h"
#include "util/compiler.h"

enum { SYSCALL_BYTES = 2, RED_ZONE_BYTES = 128 };

/* Restores the vector state, and then from `stack` the signal mask, the registers and the address
 * to go on at. That is the program's stack, so that a signal of its own finds the thread there. */
HIDDEN _Noreturn void leave_handler(const void *vectors, void *stack, uint64_t features);
extern HIDDEN const char leave_handler_end[];
__asm__(".pushsection .text\n"
        ".globl leave_handler, leave_handler_end\n"
        ".hidden leave_handler, leave_handler_end\n"
        "leave_handler:\n"
        "  mov %edx, %eax; shr $32, %rdx; xrstor64 (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  mov $14, %eax; mov $2, %edi; xor %edx, %edx; mov $8, %r10d\n"
        "  syscall\n" /* rt_sigprocmask(SIG_SETMASK) */
        "  pop %rax; pop %rax; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %r8; pop %r9; pop %r10\n"
        "  pop %rbx; pop %rbp; pop %r12; pop %r13; pop %r14; pop %r15\n"
        "  ret $128\n"
        "leave_handler_end:\n"
        ".popsection");

/* The kernel describes the saved vector state in the last 48 bytes of its legacy part. */
static const struct _fpx_sw_bytes *vector_layout(const ucontext_t *context)
{
    return (const struct _fpx_sw_bytes *)(context->uc_mcontext.fpregs + 1) - 1;
}

/* Without shadow stacks, the instruction (rdsspq %rax) does nothing. */
static bool has_shadow_stack(void)
{
    uintptr_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer;
}

/* A system call leaves its return address in rcx. */
static long interrupted_call(const greg_t *registers)
{
    return registers[REG_RAX] == -EINTR && registers[REG_RCX] == registers[REG_RIP]
               ? syscall_number_before(registers[REG_RIP], (const long *)registers[REG_RSP])
               : -1;
}

/* The kernel has put what is left of a time limit in its place. */
bool sleep_can_repeat(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    long number = interrupted_call(registers);
    return number == SYS_select || number == SYS_pselect6 || number == SYS_ppoll ||
           number == SYS_pause || number == SYS_rt_sigsuspend ||
           (number == SYS_clock_nanosleep && (registers[REG_RSI] & TIMER_ABSTIME));
}

void sleep_repeat(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RAX] = interrupted_call(registers);
    registers[REG_RIP] -= SYSCALL_BYTES;
}

static bool was_interrupted(const greg_t *registers)
{
    long number = interrupted_call(registers);
    return number == SYS_poll || number == SYS_nanosleep || number == SYS_futex ||
           (number == SYS_clock_nanosleep && !(registers[REG_RSI] & TIMER_ABSTIME));
}

static bool was_about_to_restart(const greg_t *registers)
{
    return registers[REG_RAX] == SYS_restart_syscall &&
           registers[REG_RCX] == registers[REG_RIP] + SYSCALL_BYTES &&
           memcmp((const void *)registers[REG_RIP], "\x0f\x05", SYSCALL_BYTES) == 0;
}

static bool was_leaving_handler(const greg_t *registers)
{
    uintptr_t pc = registers[REG_RIP];
    return pc >= (uintptr_t)leave_handler && pc < (uintptr_t)leave_handler_end;
}

/* Only a return rearms a stack with SS_AUTODISARM, the highest flag. */
bool sleep_can_restart(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (was_interrupted(registers) || was_about_to_restart(registers) ||
            was_leaving_handler(registers)) &&
           context->uc_stack.ss_flags >= 0 && !has_shadow_stack() && context->uc_mcontext.fpregs &&
           vector_layout(context)->magic1 == FP_XSTATE_MAGIC1;
}

void sleep_restart(const ucontext_t *context)
{
    const greg_t *from = context->uc_mcontext.gregs;
    bool repeats = was_interrupted(from);
    const greg_t popped[] = {(greg_t)context->uc_sigmask.__val[0],
                             repeats ? SYS_restart_syscall : from[REG_RAX],
                             from[REG_RDI],
                             from[REG_RSI],
                             from[REG_RDX],
                             from[REG_RCX],
                             from[REG_R8],
                             from[REG_R9],
                             from[REG_R10],
                             from[REG_RBX],
                             from[REG_RBP],
                             from[REG_R12],
                             from[REG_R13],
                             from[REG_R14],
                             from[REG_R15],
                             from[REG_RIP] - (repeats ? SYSCALL_BYTES : 0)};
    char *below_red_zone = (char *)from[REG_RSP] - RED_ZONE_BYTES - sizeof(popped);
    leave_handler(context->uc_mcontext.fpregs, memcpy(below_red_zone, popped, sizeof(popped)),
                  vector_layout(context)->xstate_bv);
}
