/* The calls by which a thread blocks signals. */
#include <signal.h>

#include "control/crash_mask.h"
#include "os/next.h"
#include "os/signal_stack.h"

static int exchange(mask_setter *next, int how, const sigset_t *set, sigset_t *old)
{
    if (how != SIG_UNBLOCK || !set)
        return crash_mask_exchange(next, how, set, old);
    sigset_t own, *before = old ? old : &own;
    int result = crash_mask_exchange(next, how, set, before);
    if (result == 0)
        signal_stack_end_protection(before);
    return result;
}

EXPORT int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
    return exchange(NEXT(sigprocmask), how, set, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
    return exchange(NEXT(pthread_sigmask), how, set, old);
}
