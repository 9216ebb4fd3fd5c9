#include "control/signals.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "control/agent_thread.h"
#include "control/commands.h"
#include "control/dispositions.h"
#include "control/fatal_signals.h"
#include "os/proc.h"
#include "os/process.h"
#include "os/signal_names.h"
#include "output/note.h"
#include "util/compiler.h"
#include "util/settings.h"

enum { QUEUE_MAX = 64 };

static const char *const verbs[] = {"toggle", "start", "stop", "dump", "flush", "zero"};
static const char *_Atomic verb_of[NSIG];

static _Atomic unsigned char queue[QUEUE_MAX];
static _Atomic unsigned queue_head, queue_tail;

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
    /* A program that raises the signal means to die, and so does one that sends it to itself after
     * giving up its handler. "kill -USR2 $$" in a script is an order like any other. */
    bool meant_to_kill = info->si_code <= 0 && info->si_pid == getpid() &&
                         (info->si_code == SI_TKILL || disposition_was_handled(signal));
    if (meant_to_kill || !process_is_current())
        fatal_signal_handle(signal, info, context);
    else
        enqueue(signal);
}

static bool may_run_verb(int signal)
{
    return signal == SIGUSR1 || signal == SIGUSR2 || signal >= SIGRTMIN;
}

static void take_for_verb(char *pair)
{
    char *verb = pair + strcspn(pair, "=");
    if (*verb)
        *verb++ = '\0';
    int signal = signal_named(pair, may_run_verb);
    for (size_t i = 0; signal && i < COUNT_OF(verbs); i++) {
        if (strcasecmp(verb, verbs[i]) == 0) {
            verb_of[signal] = verbs[i];
            disposition_take(signal, on_signal);
            return;
        }
    }
    note_aloud(ENV_SIGNALS ": ignoring \"%s=%s\"; pair USR1, USR2 or RTMIN+n with toggle, start, "
                           "stop, dump, flush or zero",
               pair, verb);
}

void signals_take(void)
{
    const char *pairs = setting(ENV_SIGNALS);
    setting_each_word(pairs ? pairs : "USR1=toggle,USR2=dump", take_for_verb);
}

void signals_release(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        disposition_release(signal);
        verb_of[signal] = NULL;
    }
}

void signals_run_queued(void)
{
    for (int signal; (signal = atomic_exchange(&queue[queue_head % QUEUE_MAX], 0));) {
        char cause[3 + SIGNAL_NAME_MAX] = "SIG";
        const char *verb = verb_of[signal];
        queue_head++;
        signal_name(signal, cause + 3);
        if (verb)
            command_run_unattended(verb, cause);
    }
}

void signals_after_fork(void)
{
    for (size_t i = 0; i < QUEUE_MAX; i++)
        queue[i] = 0;
    queue_head = queue_tail = 0;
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
    static const char *const uses[] = {
        [OWNER_DEFAULT] = "has reset", [OWNER_IGNORED] = "ignores", [OWNER_PROGRAM] = "handles"};
    for (int signal = 1; signal < NSIG; signal++) {
        const char *verb = verb_of[signal];
        char name[SIGNAL_NAME_MAX], sentence[160];
        if (!verb)
            continue;
        const char *use = uses[disposition_owner(signal)];
        use = !use && is_blocked(signal) ? "blocks" : use;
        json_string(members, signal_name(signal, name), use ? "program" : verb);
        snprintf(sentence, sizeof(sentence),
                 "the program %s SIG%s itself, so that signal doesn't %s; use profctl instead",
                 use ? use : "", name, verb);
        if (use)
            json_string(sentences, NULL, sentence);
    }
}
