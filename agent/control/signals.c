#include "control/signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/agent_thread.h"
#include "control/commands.h"
#include "control/lifecycle.h"
#include "os/glibc.h"
#include "os/proc.h"
#include "os/process.h"
#include "os/signal_mask.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "util/compiler.h"
#include "util/settings.h"

enum { QUEUE_MAX = 64, NAME_MAX_BYTES = 24 };

static const char last_phase[] = "exit";
static const char *const verbs[] = {"toggle", "start", "stop", "dump", "flush", "zero"};

static struct wanted_signal {
    const char *_Atomic verb; /* NULL if the signal isn't wanted */
    bool was_handled;         /* by the program, at some time */
    struct sigaction shown;
} wanted[NSIG];

static _Atomic unsigned char queue[QUEUE_MAX];
static _Atomic unsigned queue_head, queue_tail;
static _Atomic int fatal_signal;

static void die_by(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    backends_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    syscall(SYS_tgkill, getpid(), gettid(), signal);
    signal_mask(SIG_UNBLOCK, &only, NULL);
}

void signals_die_if_due(void)
{
    if (fatal_signal && process_is_current())
        die_by(fatal_signal);
}

static void enqueue(int signal)
{
    unsigned tail = queue_tail;
    do {
        if (tail - queue_head == QUEUE_MAX)
            return;
    } while (!atomic_compare_exchange_weak(&queue_tail, &tail, tail + 1));
    queue[tail % QUEUE_MAX] = signal;
    agent_thread_wake();
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    const struct wanted_signal *entry = &wanted[signal];
    /* A program that raises the signal means to die, and so does one that sends it to itself after
     * giving up its handler. "kill -USR2 $$" in a script is an order like any other. */
    bool meant_to_kill = info->si_code <= 0 && info->si_pid == getpid() &&
                         (info->si_code == SI_TKILL || entry->was_handled);
    if (!process_is_current()) {
        die_by(signal);
    } else if (entry->verb == last_phase || meant_to_kill) {
        fatal_signal = signal;
        agent_exit();
        die_by(signal);
    } else {
        enqueue(signal);
    }
    errno = saved_errno;
}

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == on_signal;
}

sighandler_t signals_visible_handler(sighandler_t handler)
{
    return is_ours(&(struct sigaction){.sa_handler = handler}) ? SIG_DFL : handler;
}

bool signals_wanted(int signal)
{
    return signal > 0 && signal < NSIG && wanted[signal].verb;
}

int signals_exchange(int signal, const struct sigaction *action, struct sigaction *old)
{
    struct wanted_signal *entry = &wanted[signal];
    struct sigaction shown = entry->shown, previous;
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&ours.sa_mask);
    bool takes = action && action->sa_handler == SIG_DFL && process_is_current();
    if (backends_sigaction(signal, takes ? &ours : action, &previous) != 0)
        return -1;
    if (takes) {
        entry->shown = *action;
        entry->was_handled |=
            !is_ours(&previous) && previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN;
    }
    if (old)
        *old = is_ours(&previous) ? shown : previous;
    return 0;
}

void signals_retake(int signal)
{
    struct sigaction now;
    if (backends_sigaction(signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL) {
        signals_exchange(signal, &now, NULL);
        wanted[signal].was_handled = true;
    }
}

static void take(int signal, const char *verb)
{
    struct sigaction now;
    wanted[signal].verb = verb;
    if (backends_sigaction(signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
        signals_exchange(signal, &now, NULL);
}

void signals_release(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction now;
        if (wanted[signal].verb && backends_sigaction(signal, NULL, &now) == 0 && is_ours(&now))
            backends_sigaction(signal, &wanted[signal].shown, NULL);
        wanted[signal].verb = NULL;
    }
}

static const char *name_of(int signal, char name[NAME_MAX_BYTES])
{
    if (signal >= SIGRTMIN)
        snprintf(name, NAME_MAX_BYTES, "RTMIN+%d", signal - SIGRTMIN);
    else
        snprintf(name, NAME_MAX_BYTES, "%s", glibc_signal_name(signal));
    return name;
}

static bool may_run_verb(int signal)
{
    return signal == SIGUSR1 || signal == SIGUSR2 || signal >= SIGRTMIN;
}

static bool may_end_program(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT ||
           signal == SIGPIPE || signal == SIGALRM || signal == SIGXCPU;
}

static int signal_named(const char *word, bool (*allowed)(int signal))
{
    char name[NAME_MAX_BYTES];
    word += strncasecmp(word, "SIG", 3) == 0 ? 3 : 0;
    word = strcasecmp(word, "RTMIN") == 0 ? "RTMIN+0" : word;
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (allowed(signal) && strcasecmp(word, name_of(signal, name)) == 0)
            return signal;
    return 0;
}

static void take_for_verb(char *pair)
{
    char *verb = pair + strcspn(pair, "=");
    if (*verb)
        *verb++ = '\0';
    int signal = signal_named(pair, may_run_verb);
    for (size_t i = 0; signal && i < COUNT_OF(verbs); i++) {
        if (strcasecmp(verb, verbs[i]) == 0) {
            take(signal, verbs[i]);
            return;
        }
    }
    note_aloud(ENV_SIGNALS ": ignoring \"%s=%s\"; pair USR1, USR2 or RTMIN+n with toggle, start, "
                           "stop, dump, flush or zero",
               pair, verb);
}

static void take_for_last_phase(char *name)
{
    int signal = signal_named(name, may_end_program);
    if (!signal)
        note_aloud(ENV_EXIT_SIGNALS ": ignoring \"%s\"; choose from TERM, INT, HUP, QUIT, PIPE, "
                                    "ALRM and XCPU",
                   name);
    else if (getpid() != 1) /* the kernel spares init the default action */
        take(signal, last_phase);
}

static void for_each_word(const char *list, void (*take)(char *word))
{
    static const char separators[] = ", \t\r\n";
    struct text copy = {0};
    char *rest;
    text_format(&copy, "%s", list ? list : "");
    for (char *word = copy.data ? strtok_r(copy.data, separators, &rest) : NULL; word;
         word = strtok_r(NULL, separators, &rest))
        if (strcasecmp(word, "none") != 0)
            take(word);
    text_free(&copy);
}

void signals_take(void)
{
    const char *pairs = setting(ENV_SIGNALS);
    for_each_word(pairs ? pairs : "USR1=toggle,USR2=dump", take_for_verb);
    for_each_word(setting(ENV_EXIT_SIGNALS), take_for_last_phase);
}

void signals_run_queued(void)
{
    for (int signal; (signal = atomic_exchange(&queue[queue_head % QUEUE_MAX], 0));) {
        char cause[3 + NAME_MAX_BYTES] = "SIG";
        const char *verb = wanted[signal].verb;
        queue_head++;
        name_of(signal, cause + 3);
        if (verb)
            command_run_unattended(verb, cause);
    }
}

void signals_after_fork(void)
{
    for (size_t i = 0; i < QUEUE_MAX; i++)
        queue[i] = 0;
    queue_head = queue_tail = 0;
    fatal_signal = 0;
    for (int signal = 1; getpid() == 1 && signal < NSIG; signal++) {
        struct sigaction now;
        if (wanted[signal].verb != last_phase)
            continue;
        signals_exchange(signal, NULL, &now);
        backends_sigaction(signal, &now, NULL);
        wanted[signal].verb = NULL;
    }
}

/* Blocked in the main thread: most likely the program takes it by sigwait or signalfd. */
static bool is_blocked(int signal)
{
    static const char field[] = "\nSigBlk:";
    char status[4096] = "";
    proc_read_start(process_self()->visible_pid, "status", status, sizeof(status));
    const char *mask = strstr(status, field);
    return mask && strtoull(mask + strlen(field), NULL, 16) >> (signal - 1) & 1;
}

void signals_describe(struct text *members, struct text *sentences)
{
    for (int signal = 1; signal < NSIG; signal++) {
        const char *verb = wanted[signal].verb;
        struct sigaction now;
        char name[NAME_MAX_BYTES], sentence[160];
        if (!verb || verb == last_phase || backends_sigaction(signal, NULL, &now) != 0)
            continue;
        const char *use = now.sa_handler == SIG_IGN   ? "ignores"
                          : now.sa_handler == SIG_DFL ? "has reset"
                          : !is_ours(&now)            ? "handles"
                          : is_blocked(signal)        ? "blocks"
                                                      : NULL;
        json_string(members, name_of(signal, name), use ? "program" : verb);
        snprintf(sentence, sizeof(sentence),
                 "the program %s SIG%s itself, so that signal doesn't %s; use profctl instead",
                 use ? use : "", name, verb);
        if (use)
            json_string(sentences, NULL, sentence);
    }
}
