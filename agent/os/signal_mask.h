/* The calling thread's signal mask, as the kernel has it: past glibc and the agent's own hooks. */
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void signal_mask(int how, const sigset_t *set, sigset_t *old)
{
    enum { KERNEL_SIGSET_BYTES = 8 };
    if (old)
        sigemptyset(old);
    syscall(SYS_rt_sigprocmask, how, set, old, KERNEL_SIGSET_BYTES);
}
