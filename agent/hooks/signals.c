/* Every way in which a program sets or reads a disposition. For a signal that the agent may have
 * taken, it sees what it would see without the agent. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/crash_mask.h"
#include "control/dispositions.h"
#include "control/fatal_signals.h"
#include "os/next.h"
#include "os/program_handlers.h"
#include "profilers/backends.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* programs still call sigset */

static int exchange(int signal, const struct sigaction *action, struct sigaction *old)
{
    if (action)
        program_handlers_note(action->sa_handler);
    return disposition_wanted_by(signal) ? disposition_exchange(signal, action, old)
                                         : backends_sigaction(NEXT(sigaction), signal, action, old);
}

EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    return exchange(signal, action, old);
}

/* The older calls reach glibc's sigaction directly. That will do, unless the agent has a use for
 * the signal. */
static bool needs_exchange(int signal, sighandler_t handler)
{
    return handler != SIG_ERR && disposition_wanted_by(signal);
}

static sighandler_t exchange_handler(int signal, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    if (!(flags & SA_NODEFER))
        sigaddset(&action.sa_mask, signal);
    return exchange(signal, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

/* signal() leaves out SA_RESTART for these. glibc keeps its own copy private. */
static sigset_t interrupting;

EXPORT int siginterrupt(int signal, int interrupts)
{
    int result = NEXT(siginterrupt)(signal, interrupts);
    if (result == 0)
        (interrupts ? sigaddset : sigdelset)(&interrupting, signal);
    return result;
}

EXPORT sighandler_t signal(int signal_number, sighandler_t handler)
{
    if (needs_exchange(signal_number, handler))
        return exchange_handler(signal_number, handler,
                                sigismember(&interrupting, signal_number) ? 0 : SA_RESTART);
    program_handlers_note(handler);
    return backends_signal(NEXT(signal), signal_number, handler);
}

EXPORT sighandler_t sysv_signal(int signal, sighandler_t handler)
{
    if (needs_exchange(signal, handler))
        return exchange_handler(signal, handler, (int)(SA_RESETHAND | SA_NODEFER));
    program_handlers_note(handler);
    return backends_signal(NEXT(sysv_signal), signal, handler);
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
    return exchange(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static NO_INLINE void expect_unless_blocked(int signal)
{
    sigset_t blocked;
    crash_mask_exchange(sigprocmask, SIG_BLOCK, NULL, &blocked);
    if (!sigismember(&blocked, signal))
        fatal_signal_expect(signal);
}

EXPORT int raise(int signal)
{
    if (disposition_wanted_by(signal))
        expect_unless_blocked(signal);
    return NEXT(raise)(signal);
}

/* Not declared as abort(), so that it may end in a tail call and leave no frame in the core. */
EXPORT void abort_hook(void) __asm__("abort");
EXPORT void abort_hook(void)
{
    fatal_signal_expect(SIGABRT);
    ((void (*)(void))NEXT(abort))();
}
