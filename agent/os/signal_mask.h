/* The calling thread's signal mask, as the kernel has it: past glibc and the agent's own hooks. */
#pragma once

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/arch.h"

enum { KERNEL_SIGSET_BYTES = 8 };

/* On sets of that size. A CPU sample that was held back arrives as this returns, as overhead. */
static inline void signal_mask_raw(int how, const void *set, void *old)
{
    arch_syscall(SYS_rt_sigprocmask, how, (long)set, (long)old, KERNEL_SIGSET_BYTES);
}

static inline void signal_mask(int how, const sigset_t *set, sigset_t *old)
{
    if (old)
        sigemptyset(old);
    signal_mask_raw(how, set, old);
}

/* Unlike sigfillset(), it includes the two signals that glibc keeps for itself. */
static inline void signal_fill(sigset_t *set)
{
    memset(set, 0xff, sizeof(*set));
}
