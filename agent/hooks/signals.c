/* Every way in which a program sets or reads a disposition. For a signal that the agent may have
 * taken, it sees what it would see without the agent. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "control/signals.h"
#include "os/next.h"
#include "os/process.h"
#include "profilers/backends.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* programs still call sigset */

static int exchange(int signal, const struct sigaction *action, struct sigaction *old)
{
    const struct backend *sampler = signal == SIGPROF ? BACKEND_WITH(intercept_sigprof) : NULL;
    if (sampler && process_is_current() && sampler->intercept_sigprof(action, old))
        return 0;
    return signals_wanted(signal) ? signals_exchange(signal, action, old)
                                  : backends_sigaction(signal, action, old);
}

EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    return exchange(signal, action, old);
}

/* The older calls reach glibc's sigaction directly. That will do, unless it would put the default
 * in the agent's place or disturb the CPU profiler. */
static bool needs_exchange(int signal, sighandler_t handler)
{
    return handler != SIG_ERR &&
           (signal == SIGPROF || (handler == SIG_DFL && signals_wanted(signal)));
}

static sighandler_t exchange_handler(int signal, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    if (flags & SA_RESTART)
        sigaddset(&action.sa_mask, signal);
    return exchange(signal, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORT sighandler_t signal(int signal_number, sighandler_t handler)
{
    if (needs_exchange(signal_number, handler))
        return exchange_handler(signal_number, handler, SA_RESTART);
    return signals_visible_handler(backends_signal(NEXT(signal), signal_number, handler));
}

EXPORT sighandler_t sysv_signal(int signal, sighandler_t handler)
{
    if (needs_exchange(signal, handler))
        return exchange_handler(signal, handler, (int)(SA_RESETHAND | SA_NODEFER));
    return signals_visible_handler(backends_signal(NEXT(sysv_signal), signal, handler));
}

/* A program built as strict ISO C calls signal() by the last of these names. */
#define ALIAS_OF(name) __attribute__((alias(#name), nothrow, leaf))
EXPORT sighandler_t bsd_signal(int, sighandler_t) ALIAS_OF(signal);
EXPORT sighandler_t ssignal(int, sighandler_t) ALIAS_OF(signal);
EXPORT sighandler_t __sysv_signal(int, sighandler_t) ALIAS_OF(sysv_signal);

EXPORT sighandler_t sigset(int signal, sighandler_t handler)
{
    sigset_t only, blocked;
    struct sigaction old, action = {.sa_handler = handler};
    bool holds = handler == SIG_HOLD;
    sigemptyset(&only);
    if (sigaddset(&only, signal) != 0 || exchange(signal, holds ? NULL : &action, &old) != 0 ||
        sigprocmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &only, &blocked) != 0)
        return SIG_ERR;
    return sigismember(&blocked, signal) ? SIG_HOLD : old.sa_handler;
}

EXPORT int sigignore(int signal)
{
    return exchange_handler(signal, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

/* A one-shot handler often ends by sending its signal again. */
EXPORT int raise(int signal)
{
    if (signals_wanted(signal))
        signals_retake(signal);
    return NEXT(raise)(signal);
}

EXPORT int kill(pid_t pid, int signal)
{
    if (signals_wanted(signal) && pid == process_self()->pid)
        signals_retake(signal);
    return NEXT(kill)(pid, signal);
}
