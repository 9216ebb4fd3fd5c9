#include "profilers/callgrind/handlers.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "os/signal_mask.h"
#include "profilers/callgrind/sigreturn.h"
#include "util/compiler.h"

/* Callgrind has room for nine. It also needs one for a second frame, and one for a second frame
 * that wasn't needed after all. */
enum { OPEN_IN_THREAD_MAX = 4, ABANDONED_MAX = 3 };
enum { SPARE_STACK_BYTES = 64 << 10 };

static bool guarding;
static signal_action *_Atomic actions[NSIG];

/* Held for a switch, a change of disposition, and the return from a handler, with all signals
 * blocked. It holds the pid, so that it is free in the child of any kind of fork. */
static _Atomic pid_t lock;
static _Atomic bool instrumenting;
static _Atomic unsigned switches;

/* Callgrind has lost track of the handlers that were running when this changed. Each reads it in
 * its first basic block. */
static _Thread_local unsigned alternate_stack_uses;
#define STACK_RESETS (switches + alternate_stack_uses)

/* Handlers that began since the last switch and haven't returned: in this thread, and in threads
 * that ended, whose stacks callgrind hands to new ones. */
static _Thread_local unsigned open_handlers, open_since_switch;
static unsigned abandoned;

static void take_lock(sigset_t *old_mask)
{
    sigset_t all;
    sigfillset(&all);
    signal_mask(SIG_BLOCK, &all, old_mask);
    for (pid_t self = getpid(); atomic_exchange(&lock, self) == self;)
        sched_yield();
}

static void release_lock(const sigset_t *old_mask)
{
    lock = 0;
    signal_mask(SIG_SETMASK, old_mask, NULL);
}

/* Without the zero, later dumps would have a summary and call costs of 0, or of 2^64. */
static void switch_to(bool on)
{
    if (!instrumenting) /* so that it does switch, as the count will say */
        CALLGRIND_START_INSTRUMENTATION;
    CALLGRIND_STOP_INSTRUMENTATION;
    VALGRIND_MONITOR_COMMAND("zero");
    if (on)
        CALLGRIND_START_INSTRUMENTATION;
    instrumenting = on;
    abandoned = 0;
    /* A thread whose time slice ended just as its handler began must still read the old count. */
    sched_yield();
    switches++;
}

static void empty_stacks(void)
{
    if (!instrumenting)
        switch_to(false);
}

void handlers_switch_instrumentation(bool on)
{
    sigset_t mask;
    take_lock(&mask);
    switch_to(on);
    release_lock(&mask);
}

static unsigned count_open_handlers(void)
{
    if (open_since_switch != switches) {
        open_since_switch = switches;
        open_handlers = 0;
    }
    return open_handlers;
}

static void abandon(unsigned count)
{
    if (!guarding || instrumenting || count == 0)
        return;
    sigset_t mask;
    take_lock(&mask);
    if (abandoned + count >= ABANDONED_MAX)
        empty_stacks();
    abandoned += count;
    release_lock(&mask);
}

void handlers_before_cancel(void)
{
    abandon(1);
}

void handlers_thread_ending(void)
{
    abandon(count_open_handlers());
}

/* The return that is under way through a second frame. The lock is held. */
static struct {
    struct signal_frame frame;
    struct sigaction disposition;
    pid_t thread;
    int saved_errno;
} second;

static signal_action guard;
static _Noreturn void leave(const struct signal_frame *frame, unsigned resets_before);

static bool send_to_self(int signal, siginfo_t *info)
{
    return syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) == 0;
}

static bool is_fault(int signal, const siginfo_t *info)
{
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                                 signal == SIGFPE || signal == SIGTRAP);
}

/* A signal of the program's that lands here is sent again; a fault comes again by itself. */
static void on_second_signal(int signal, siginfo_t *info, void *context)
{
    unsigned resets_before = STACK_RESETS;
    int saved_errno = errno;
    bool is_ours = info->si_code == SI_TKILL && info->si_value.sival_ptr == &second;
    if (!is_ours && !is_fault(signal, info))
        send_to_self(signal, info);
    errno = saved_errno;
    if (second.thread != gettid())
        leave(&(struct signal_frame){signal, info, context}, resets_before);
    /* A standard signal that was pending has absorbed ours. Behind a real-time one, ours waits. */
    if (!is_ours && signal >= SIGRTMIN)
        return;
    sigaction(signal, &second.disposition, NULL);
    second.thread = 0;
    errno = second.saved_errno;
    unlock_and_sigreturn(&lock, &second.frame);
}

/* The second frame goes on a stack of the agent's, since an alternate stack may be too small. */
static _Noreturn void return_through_second_frame(const struct signal_frame *frame, int saved_errno)
{
    static _Alignas(16) char stack[SPARE_STACK_BYTES] LARGE;
    static struct sigaction action = {.sa_sigaction = on_second_signal};
    static siginfo_t info = {.si_code = SI_TKILL, .si_value.sival_ptr = &second};
    static sigset_t only;
    int signal = frame->signal;
    second.frame = *frame;
    second.thread = gettid();
    second.saved_errno = saved_errno;

    sigaction(signal, NULL, &second.disposition);
    sigfillset(&action.sa_mask);
    action.sa_flags = SA_SIGINFO | (second.disposition.sa_flags & ~(SA_ONSTACK | SA_RESETHAND));
    sigaction(signal, &action, NULL);

    info.si_signo = signal;
    info.si_pid = getpid();
    while (!send_to_self(signal, &info))
        sched_yield();
    sigemptyset(&only);
    sigaddset(&only, signal);
    await_signal(&only, stack + sizeof(stack), frame);
}

static bool is_on_alternate_stack(const struct signal_frame *frame)
{
    const stack_t *stack = &frame->context->uc_stack;
    return (uintptr_t)frame->info - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static void leave(const struct signal_frame *frame, unsigned resets_before)
{
    int saved_errno = errno;
    take_lock(NULL);
    alternate_stack_uses += instrumenting && is_on_alternate_stack(frame);
    if (STACK_RESETS != resets_before || frame->context->uc_link) {
        /* A guard that hasn't begun will read too late. It is told in a field that is always 0. */
        ucontext_t *outer = interrupted_action(frame, guard);
        if (outer)
            outer->uc_link = outer;
        return_through_second_frame(frame, saved_errno);
    }
    if (count_open_handlers() > 0)
        open_handlers--;
    errno = saved_errno;
    unlock_and_sigreturn(&lock, frame);
}

/* Valgrind passes all three arguments, with SA_SIGINFO or without. */
static void guard(int signal, siginfo_t *info, void *context)
{
    unsigned resets_before = STACK_RESETS;
    open_handlers = count_open_handlers() + 1;
    if (open_handlers >= OPEN_IN_THREAD_MAX && !instrumenting) {
        sigset_t mask;
        take_lock(&mask);
        empty_stacks();
        release_lock(&mask);
    }
    actions[signal](signal, info, context);
    leave(&(struct signal_frame){signal, info, context}, resets_before);
}

/* Puts the guard in the place of a handler, and returns the handler that it stood for so far. */
static signal_action *put_guard(int signal, struct sigaction *action)
{
    sighandler_t handler = action->sa_handler;
    if (handler == SIG_DFL || handler == SIG_IGN || handler == SIG_HOLD || handler == SIG_ERR ||
        action->sa_sigaction == guard)
        return actions[signal];
    signal_action *guarded = action->sa_sigaction;
    action->sa_sigaction = guard;
    return atomic_exchange(&actions[signal], guarded);
}

static bool is_guarded(int signal)
{
    return guarding && signal > 0 && signal < NSIG;
}

int handlers_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old)
{
    if (!is_guarded(signal))
        return set(signal, action, old);
    struct sigaction copy = action ? *action : (struct sigaction){.sa_handler = SIG_DFL};
    sigset_t mask;
    take_lock(&mask);
    signal_action *previous = put_guard(signal, &copy);
    int result = set(signal, action ? &copy : NULL, old);
    release_lock(&mask);
    if (result == 0 && old && old->sa_sigaction == guard)
        old->sa_sigaction = previous;
    return result;
}

sighandler_t handlers_signal(signal_setter *set, int signal, sighandler_t handler)
{
    if (!is_guarded(signal))
        return set(signal, handler);
    struct sigaction action = {.sa_handler = handler};
    sigset_t mask;
    take_lock(&mask);
    signal_action *previous = put_guard(signal, &action);
    action.sa_handler = set(signal, action.sa_handler);
    release_lock(&mask);
    if (action.sa_sigaction == guard)
        action.sa_sigaction = previous;
    return action.sa_handler;
}

void handlers_guard(void)
{
    guarding = true;
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction now;
        if (sigaction(signal, NULL, &now) == 0 && now.sa_handler != SIG_DFL &&
            now.sa_handler != SIG_IGN)
            handlers_sigaction(sigaction, signal, &now, NULL);
    }
}
