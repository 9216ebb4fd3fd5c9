#include <stddef.h>
#include <sys/syscall.h>

#include "profilers/callgrind/sigreturn.h"

ucontext_t *interrupted_action(const struct signal_frame *frame, signal_action *action)
{
    const mcontext_t *machine = &frame->context->uc_mcontext;
    return machine->pc == (unsigned long)action ? (ucontext_t *)machine->regs[2] : NULL;
}

void unlock_and_sigreturn(_Atomic pid_t *lock, const struct signal_frame *frame)
{
    __asm__ volatile("str wzr, [%0]; mov sp, %1; mov x8, %2; svc 0"
                     :
                     : "r"(lock), "r"(frame->info), "i"(SYS_rt_sigreturn)
                     : "x8", "memory");
    __builtin_unreachable();
}

void await_signal(const sigset_t *set, void *stack_top, const struct signal_frame *frame)
{
    __asm__ volatile("mov sp, %0; adr x0, 1f; br x0\n"
                     "1: mov sp, %1; mov x8, %2; mov x0, %3; mov x1, %4; mov x2, 0; mov x3, 8\n"
                     "svc 0; b 1b"
                     :
                     : "r"(frame->context), "r"(stack_top), "i"(SYS_rt_sigprocmask),
                       "i"(SIG_UNBLOCK), "r"(set)
                     : "x0", "x1", "x2", "x3", "x8", "memory");
    __builtin_unreachable();
}
