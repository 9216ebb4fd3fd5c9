/* The calls by which a thread blocks signals. */
#include <signal.h>

#include "control/crash_mask.h"
#include "os/next.h"

EXPORT int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
    return crash_mask_exchange(NEXT(sigprocmask), how, set, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
    return crash_mask_exchange(NEXT(pthread_sigmask), how, set, old);
}
