#include "control/dispositions.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "os/glibc.h"
#include "os/next.h"
#include "os/process.h"
#include "profilers/backends.h"
#include "util/compiler.h"

static struct wanted_signal {
    signal_handler *_Atomic handler; /* the agent's, or NULL */
    signal_handler *_Atomic wrapped; /* the program's */
    _Atomic int wrapped_flags;
    _Atomic bool stands_in;
    bool was_handled;
    /* The default action, as the program set it. A struct sigaction is six times as large. */
    struct {
        int flags;
        char mask[NSIG / CHAR_BIT];
        void (*restorer)(void);
    } shown;
} wanted[NSIG];

static int exchange(action_setter *set, int signal, const struct sigaction *action,
                    struct sigaction *old);

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static struct sigaction current(int signal)
{
    struct sigaction now = {.sa_handler = SIG_IGN};
    backends_sigaction(sigaction, signal, NULL, &now);
    return now;
}

/* After SA_RESETHAND, the kernel has changed nothing but the handler. */
static NO_INLINE void take_again(int signal)
{
    int saved_errno = errno;
    struct sigaction now = current(signal);
    if (now.sa_handler == SIG_DFL) {
        now.sa_flags = (now.sa_flags & ~SA_SIGINFO) | (wanted[signal].wrapped_flags & SA_SIGINFO);
        exchange(sigaction, signal, &now, NULL);
        wanted[signal].was_handled = true;
    }
    errno = saved_errno;
}

/* Unless abort() is at work, it ends in a tail call, and so is not in the handler's backtrace. */
static void wrapper(int signal, siginfo_t *info, void *context)
{
    signal_handler *handler = wanted[signal].wrapped, *own = wanted[signal].handler;
    if (own && (wanted[signal].wrapped_flags & SA_RESETHAND))
        take_again(signal);
    if (!own || signal != SIGABRT || !glibc_is_aborting(info, context)) {
        handler(signal, info, context);
        return;
    }
    handler(signal, info, context);
    own(signal, info, context);
}

static void make_visible(const struct wanted_signal *entry, struct sigaction *action)
{
    if (action->sa_sigaction == wrapper) {
        action->sa_sigaction = entry->wrapped;
        action->sa_flags = (action->sa_flags & ~SA_SIGINFO) | (entry->wrapped_flags & SA_SIGINFO);
    } else if (entry->handler && action->sa_sigaction == entry->handler) {
        *action = (struct sigaction){.sa_flags = entry->shown.flags,
                                     .sa_restorer = entry->shown.restorer};
        memcpy(&action->sa_mask, entry->shown.mask, sizeof(entry->shown.mask));
    }
}

/* Sets what the kernel is to do for the program's action on a signal that the agent wants. */
static int follow(action_setter *set, int signal, const struct sigaction *action,
                  const struct sigaction *previous)
{
    struct wanted_signal *entry = &wanted[signal];
    struct sigaction real = *action;
    entry->stands_in = action->sa_handler == SIG_DFL;
    if (action->sa_handler == SIG_DFL) {
        entry->shown.flags = action->sa_flags;
        entry->shown.restorer = action->sa_restorer;
        memcpy(entry->shown.mask, &action->sa_mask, sizeof(entry->shown.mask));
        entry->was_handled |= is_handler(previous);
        real.sa_sigaction = entry->handler;
        real.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
        sigfillset(&real.sa_mask);
    } else if (is_handler(action) && (signal == SIGABRT || (action->sa_flags & SA_RESETHAND))) {
        entry->wrapped = action->sa_sigaction;
        entry->wrapped_flags = action->sa_flags;
        real.sa_sigaction = wrapper;
        real.sa_flags |= SA_SIGINFO;
    }
    return backends_sigaction(set, signal, &real, NULL);
}

static int exchange(action_setter *set, int signal, const struct sigaction *action,
                    struct sigaction *old)
{
    struct sigaction previous;
    if (backends_sigaction(set, signal, NULL, &previous) != 0)
        return -1;
    make_visible(&wanted[signal], &previous);
    /* A child of vfork shares this table with its parent. */
    bool follows = action && wanted[signal].handler && process_is_current();
    if (action && (follows ? follow(set, signal, action, &previous)
                           : backends_sigaction(set, signal, action, NULL)) != 0)
        return -1;
    if (old)
        *old = previous;
    return 0;
}

int disposition_exchange(int signal, const struct sigaction *action, struct sigaction *old)
{
    return exchange(NEXT(sigaction), signal, action, old);
}

void disposition_take(int signal, signal_handler *handler)
{
    if (wanted[signal].handler)
        return;
    wanted[signal].handler = handler;
    struct sigaction now = current(signal);
    if (now.sa_handler == SIG_DFL ||
        (is_handler(&now) && (signal == SIGABRT || (now.sa_flags & SA_RESETHAND))))
        follow(sigaction, signal, &now, &now);
}

void disposition_release(int signal)
{
    if (!wanted[signal].handler)
        return;
    struct sigaction now = current(signal), visible = now;
    make_visible(&wanted[signal], &visible);
    if (visible.sa_handler != now.sa_handler)
        backends_sigaction(sigaction, signal, &visible, NULL);
    wanted[signal].handler = NULL;
    wanted[signal].stands_in = false;
}

signal_handler *disposition_wanted_by(int signal)
{
    return signal > 0 && signal < NSIG ? wanted[signal].handler : NULL;
}

enum signal_owner disposition_owner(int signal)
{
    struct sigaction now = current(signal);
    return now.sa_handler == SIG_DFL                    ? OWNER_DEFAULT
           : now.sa_handler == SIG_IGN                  ? OWNER_IGNORED
           : now.sa_sigaction == wanted[signal].handler ? OWNER_AGENT
                                                        : OWNER_PROGRAM;
}

bool disposition_stands_in(int signal)
{
    return wanted[signal].stands_in;
}

bool disposition_was_handled(int signal)
{
    return wanted[signal].was_handled;
}

void disposition_reset(int signal)
{
    backends_sigaction(sigaction, signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}
