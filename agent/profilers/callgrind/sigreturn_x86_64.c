#include <stddef.h>
#include <sys/syscall.h>

#include "profilers/callgrind/sigreturn.h"

ucontext_t *interrupted_action(const struct signal_frame *frame, signal_action *action)
{
    const greg_t *registers = frame->context->uc_mcontext.gregs;
    return registers[REG_RIP] == (greg_t)action ? (ucontext_t *)registers[REG_RDX] : NULL;
}

void unlock_and_sigreturn(_Atomic pid_t *lock, const struct signal_frame *frame)
{
    __asm__ volatile("movl $0, (%0); mov %1, %%rsp; syscall"
                     :
                     : "r"(lock), "r"(frame->context), "a"(SYS_rt_sigreturn)
                     : "memory");
    __builtin_unreachable();
}

void await_signal(const sigset_t *set, void *stack_top, const struct signal_frame *frame)
{
    __asm__ volatile("mov %0, %%rsp; lea 1f(%%rip), %%rax; jmp *%%rax\n"
                     "1: mov %1, %%rsp; mov $8, %%r10d; mov %2, %%eax; syscall; jmp 1b"
                     :
                     : "r"(frame->context), "r"(stack_top), "i"(SYS_rt_sigprocmask),
                       "D"(SIG_UNBLOCK), "S"(set), "d"(0)
                     : "rax", "rcx", "r10", "r11", "memory");
    __builtin_unreachable();
}
