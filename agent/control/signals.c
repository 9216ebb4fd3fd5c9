#include "control/signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/note.h"
#include "base/process.h"
#include "base/self.h"
#include "base/settings.h"
#include "base/signal_mask.h"
#include "callgrind/callgrind.h"
#include "control/commands.h"
#include "control/control.h"
#include "control/gate.h"
#include "control/lifecycle.h"
#include "control/thread.h"

enum { QUEUE_MAX = 64, NAME_MAX_BYTES = 24 };

static const char last_phase[] = "exit";
static const char *const verbs[] = {"toggle", "start", "stop", "dump", "flush", "zero"};

static struct loan {
    const char *_Atomic verb; /* NULL if the signal isn't wanted */
    bool was_handled;         /* by the program, at some time */
    struct sigaction shown;
} loans[NSIG];

static _Atomic unsigned char queue[QUEUE_MAX];
static _Atomic unsigned queue_head, queue_tail;
static _Atomic int fatal_signal;

static void die_by(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    callgrind_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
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
    thread_wake();
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    const struct loan *loan = &loans[signal];
    /* A program that raises the signal means to die, and so does one that sends it to itself after
     * giving up its handler. "kill -USR2 $$" in a script is an order like any other. */
    bool meant_to_kill = info->si_code <= 0 && info->si_pid == getpid() &&
                         (info->si_code == SI_TKILL || loan->was_handled);
    if (!process_is_current()) {
        die_by(signal);
    } else if (loan->verb == last_phase || meant_to_kill) {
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

sighandler_t signals_disguise(sighandler_t handler)
{
    return is_ours(&(struct sigaction){.sa_handler = handler}) ? SIG_DFL : handler;
}

bool signals_wanted(int signal)
{
    return signal > 0 && signal < NSIG && loans[signal].verb;
}

int signals_exchange(int signal, const struct sigaction *action, struct sigaction *old)
{
    struct loan *loan = &loans[signal];
    struct sigaction shown = loan->shown, previous;
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&ours.sa_mask);
    bool takes = action && action->sa_handler == SIG_DFL && process_is_current();
    if (callgrind_sigaction(signal, takes ? &ours : action, &previous) != 0)
        return -1;
    if (takes) {
        loan->shown = *action;
        loan->was_handled |=
            !is_ours(&previous) && previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN;
    }
    if (old)
        *old = is_ours(&previous) ? shown : previous;
    return 0;
}

void signals_retake(int signal)
{
    struct sigaction now;
    if (callgrind_sigaction(signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL) {
        signals_exchange(signal, &now, NULL);
        loans[signal].was_handled = true;
    }
}

static void borrow(int signal, const char *verb)
{
    struct sigaction now;
    loans[signal].verb = verb;
    if (callgrind_sigaction(signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
        signals_exchange(signal, &now, NULL);
}

void signals_return(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction now;
        if (loans[signal].verb && callgrind_sigaction(signal, NULL, &now) == 0 && is_ours(&now))
            callgrind_sigaction(signal, &loans[signal].shown, NULL);
        loans[signal].verb = NULL;
    }
}

static const char *name_of(int signal, char name[NAME_MAX_BYTES])
{
    if (signal >= SIGRTMIN)
        snprintf(name, NAME_MAX_BYTES, "RTMIN+%d", signal - SIGRTMIN);
    else
        snprintf(name, NAME_MAX_BYTES, "%s", sigabbrev_np(signal));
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

static void borrow_for_verb(char *pair)
{
    char *verb = pair + strcspn(pair, "=");
    if (*verb)
        *verb++ = '\0';
    int signal = signal_named(pair, may_run_verb);
    for (size_t i = 0; signal && i < COUNT_OF(verbs); i++) {
        if (strcasecmp(verb, verbs[i]) == 0) {
            borrow(signal, verbs[i]);
            return;
        }
    }
    note_aloud(ENV_SIGNALS ": ignoring \"%s=%s\"; pair USR1, USR2 or RTMIN+n with toggle, start, "
                           "stop, dump, flush or zero",
               pair, verb);
}

static void borrow_for_last_phase(char *name)
{
    int signal = signal_named(name, may_end_program);
    if (!signal)
        note_aloud(ENV_EXIT_SIGNALS ": ignoring \"%s\"; choose from TERM, INT, HUP, QUIT, PIPE, "
                                    "ALRM and XCPU",
                   name);
    else if (getpid() != 1) /* the kernel spares init the default action */
        borrow(signal, last_phase);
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

void signals_borrow(void)
{
    const char *pairs = setting(ENV_SIGNALS);
    for_each_word(pairs ? pairs : "USR1=toggle,USR2=dump", borrow_for_verb);
    for_each_word(setting(ENV_EXIT_SIGNALS), borrow_for_last_phase);
}

void signals_run_queued(void)
{
    for (int signal; (signal = atomic_exchange(&queue[queue_head % QUEUE_MAX], 0));) {
        char cause[3 + NAME_MAX_BYTES] = "SIG";
        const char *verb = loans[signal].verb;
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
        if (loans[signal].verb != last_phase)
            continue;
        signals_exchange(signal, NULL, &now);
        callgrind_sigaction(signal, &now, NULL);
        loans[signal].verb = NULL;
    }
}

/* Blocked in the main thread: most likely the program takes it by sigwait or signalfd. */
static bool is_blocked(int signal)
{
    static const char field[] = "\nSigBlk:";
    char status[4096] = "";
    process_read_file(process.visible_pid, "status", status, sizeof(status));
    const char *mask = strstr(status, field);
    return mask && strtoull(mask + strlen(field), NULL, 16) >> (signal - 1) & 1;
}

void signals_describe(struct text *members, struct text *sentences)
{
    for (int signal = 1; signal < NSIG; signal++) {
        const char *verb = loans[signal].verb;
        struct sigaction now;
        char name[NAME_MAX_BYTES], sentence[160];
        if (!verb || verb == last_phase || callgrind_sigaction(signal, NULL, &now) != 0)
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
