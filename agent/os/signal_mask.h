/* The calling thread's signal mask, as the kernel has it: past glibc and the agent's own hooks. */
#pragma once

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KERNEL_SIGSET_BYTES = 8 };

/* The system call, on sets of that size. A CPU sample that was held back arrives as this returns.
 * The instruction is the agent's own, and not glibc's syscall(), so that sample is overhead. */
void signal_mask_raw(int how, const void *set, void *old);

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
