#include "control/fatal_signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/crash_mask.h"
#include "control/dispositions.h"
#include "control/lifecycle.h"
#include "os/glibc.h"
#include "os/process.h"
#include "os/signal_context.h"
#include "os/signal_mask.h"
#include "os/signal_names.h"
#include "output/note.h"
#include "util/clock.h"
#include "util/settings.h"

static _Atomic int due;

/* Those that the kernel may force on a thread for what it did. */
static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP || signal == SIGSYS || signal == SIGABRT;
}

static bool may_be_chosen(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT ||
           signal == SIGPIPE || signal == SIGALRM || signal == SIGXCPU;
}

/* Whether the instruction faults again once the handler returns. */
static bool repeats(int signal, const siginfo_t *info, const void *context)
{
    if (info->si_code == SI_KERNEL)
        return signal == SIGSEGV && signal_context_is_protection_fault(context);
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGILL || signal == SIGFPE ||
                                 (signal == SIGBUS && info->si_code != BUS_MCEERR_AO));
}

static void write_last_phase(int signal)
{
    int none = 0;
    if (process_is_current()) {
        atomic_compare_exchange_strong(&due, &none, signal);
        agent_end_for_signal();
    }
    disposition_reset(signal);
}

/* The signal stays pending until the handler has returned, so it strikes in the same context. */
static void send_again(int signal, siginfo_t *info, ucontext_t *context)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    signal_mask(SIG_BLOCK, &only, NULL);
    sigdelset(&context->uc_sigmask, signal);
    if (info->si_code > 0 || syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) != 0)
        syscall(SYS_tgkill, getpid(), gettid(), signal);
}

void fatal_signal_handle(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    /* The kernel spares the first process of a PID namespace the signals that others send. */
    if (getpid() == 1 && info->si_code <= 0 && !glibc_is_aborting(info, context))
        return;
    if (info->si_code <= 0 && crash_mask_defer(signal, info, context))
        return;
    write_last_phase(signal);
    if (!repeats(signal, info, context))
        send_again(signal, info, context);
    errno = saved_errno;
}

void fatal_signal_expect(int signal)
{
    if (disposition_wanted_by(signal) == fatal_signal_handle && getpid() != 1 &&
        disposition_owner(signal) == OWNER_AGENT)
        write_last_phase(signal);
}

int fatal_signal_due(void)
{
    return due;
}

/* The thread that took the signal ends the process as soon as the last phase is written. */
void fatal_signal_die_if_due(void)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + SECOND;
    while (due && process_is_current() && sleep_briefly(deadline))
        continue;
}

static void take(int signal)
{
    if (is_crash(signal) || process_self()->pid != 1)
        disposition_take(signal, fatal_signal_handle);
}

static void take_named(char *name)
{
    int signal = signal_named(name, may_be_chosen);
    if (signal)
        take(signal);
    else
        note_aloud(ENV_EXIT_SIGNALS ": ignoring \"%s\"; choose from TERM, INT, HUP, QUIT, PIPE, "
                                    "ALRM and XCPU",
                   name);
}

void fatal_signals_take_chosen(void)
{
    setting_each_word(setting(ENV_EXIT_SIGNALS), take_named);
}

void fatal_signals_take_default(void)
{
    const char *chosen = setting(ENV_EXIT_SIGNALS);
    if (chosen && strcasecmp(chosen, "none") == 0)
        return;
    for (int signal = 1; signal < SIGRTMIN; signal++)
        if (is_crash(signal) || (!chosen && may_be_chosen(signal)))
            take(signal);
}

void fatal_signals_after_fork(void)
{
    due = 0;
    for (int signal = 1; getpid() == 1 && signal < SIGRTMIN; signal++)
        if (may_be_chosen(signal))
            disposition_release(signal);
}
