/* The calling thread's signal mask, as the kernel has it: past glibc and the agent's own hooks. */
#pragma once

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void signal_mask(int how, const sigset_t *set, sigset_t *old)
{
    enum { KERNEL_SIGSET_BYTES = 8 };
    if (old)
        sigemptyset(old);
    syscall(SYS_rt_sigprocmask, how, set, old, KERNEL_SIGSET_BYTES);
}

/* Unlike sigfillset(), it includes the two signals that glibc keeps for itself. */
static inline void signal_fill(sigset_t *set)
{
    memset(set, 0xff, sizeof(*set));
}
