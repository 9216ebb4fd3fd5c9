/* Steps that use signals. A value names one: USR1, TERM. */
#include <pthread.h>
#include <sys/signalfd.h>

#include "host_steps.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static int signal_named(const char *name)
{
    int signal = 1;
    while (!is(sigabbrev_np(signal), name))
        signal++;
    return signal;
}

static void report(int signal)
{
    (void)signal;
    (void)!write(STDOUT_FILENO, "handled\n", 8);
}

static void handle(const char *name)
{
    CHECK(signal(signal_named(name), report) == SIG_DFL);
}

static void ignore(const char *name)
{
    CHECK(signal(signal_named(name), SIG_IGN) == SIG_DFL);
}

static void reset_all(const char *unused)
{
    (void)unused;
    for (int each = 1; each < NSIG; each++)
        signal(each, SIG_DFL);
}

static void send_self(const char *name)
{
    raise(signal_named(name));
}

static void kill_self(const char *name)
{
    kill(getpid(), signal_named(name));
}

static void reset_and_raise(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void raise_again(int number)
{
    raise(number);
}

static void exit_at_once(int number)
{
    (void)number;
    _exit(0);
}

static void on_term(const char *how)
{
    if (is(how, "one-shot"))
        sysv_signal(SIGTERM, raise_again);
    else
        signal(SIGTERM, is(how, "reraise") ? reset_and_raise : exit_at_once);
}

static char letter_for(sighandler_t handler)
{
    return handler == SIG_DFL    ? 'd'
           : handler == SIG_IGN  ? 'i'
           : handler == SIG_HOLD ? 'b'
           : handler == SIG_ERR  ? 'e'
           : handler == report   ? 'h'
                                 : '?';
}

static void show(int signal, sighandler_t returned)
{
    struct sigaction now;
    CHECK(sigaction(signal, NULL, &now) == 0);
    printf(" %c>%c:%x", letter_for(returned), letter_for(now.sa_handler),
           now.sa_flags & (SA_RESTART | SA_RESETHAND | SA_SIGINFO | SA_ONSTACK));
    for (int each = 1; each < NSIG; each++)
        if (sigismember(&now.sa_mask, each) == 1)
            printf(",%d", each);
}

/* Prints what each call returns and leaves behind, for comparison with a run without the agent. */
static void try_every_call(const char *name)
{
    static sighandler_t (*const calls[])(int, sighandler_t) = {signal, sysv_signal, sigset};
    const sighandler_t handlers[] = {SIG_DFL, SIG_IGN, SIG_DFL, report, SIG_DFL};
    int each = signal_named(name);
    show(each, SIG_DFL);
    for (size_t call = 0; call < sizeof(calls) / sizeof(calls[0]); call++)
        for (size_t i = 0; i < sizeof(handlers) / sizeof(handlers[0]); i++)
            show(each, calls[call](each, handlers[i]));
    show(each, sigset(each, SIG_HOLD));
    show(each, sigset(each, SIG_DFL));
    struct sigaction action = {.sa_handler = SIG_DFL, .sa_flags = SA_RESTART}, old;
    sigaddset(&action.sa_mask, SIGHUP);
    sigaddset(&action.sa_mask, SIGRTMAX);
    CHECK(sigaction(each, &action, &old) == 0);
    show(each, old.sa_handler);
    printf("\n");
}

/* With the signal blocked here, only another thread could take it before the read. */
static void read_from_signalfd(const char *name)
{
    sigset_t only;
    struct signalfd_siginfo info;
    sigemptyset(&only);
    sigaddset(&only, signal_named(name));
    sigprocmask(SIG_BLOCK, &only, NULL);
    int fd = signalfd(-1, &only, 0);
    await_input(NULL);
    CHECK(read(fd, &info, sizeof(info)) == sizeof(info));
    printf("read %s\n", sigabbrev_np((int)info.ssi_signo));
}

static void allocate_for_ever(const char *unused)
{
    (void)unused;
    printf("%d\n", getpid());
    churn(NULL);
}

int main(int count, char **arguments)
{
    static const struct step steps[] = {
        {"handle", handle},
        {"ignore", ignore},
        {"reset-all", reset_all},
        {"raise", send_self},
        {"kill", kill_self},
        {"on-term", on_term},
        {"try-calls", try_every_call},
        {"signalfd", read_from_signalfd},
        {"churn", allocate_for_ever},
        {NULL, NULL},
    };
    (void)count;
    return take_steps(arguments, steps);
}
