#include "os/reserved_signal.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/next.h"
#include "os/program_handlers.h"
#include "os/signal_context.h"
#include "os/sleep_restart.h"

static reserved_handler *_Atomic on_timer;
static struct kernel_sigaction displaced;

static bool exchange(const struct kernel_sigaction *action, struct kernel_sigaction *old)
{
    return syscall(SYS_rt_sigaction, RESERVED_SIGNAL, action, old, sizeof(action->mask)) == 0;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    struct kernel_sigaction action = displaced;
    if ((void *)action.handler == (void *)SIG_DFL) {
        exchange(&action, NULL);
        syscall(SYS_tgkill, getpid(), gettid(), number);
    } else if ((void *)action.handler != (void *)SIG_IGN) {
        action.handler(number, info, context);
    }
}

static bool is_on_alternate_stack(const ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    return (uintptr_t)context - (uintptr_t)stack->ss_sp < stack->ss_size &&
           signal_context_sp(context) - (uintptr_t)stack->ss_sp >= stack->ss_size;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER && info->si_code != POLL_IN && info->si_code != POLL_HUP) {
        pass_on(number, info, context);
    } else if (thread_has_glibc_storage()) {
        int saved_errno = errno;
        on_timer(info, context);
        if (sleep_can_repeat(context) && !program_has_had_handlers())
            sleep_repeat(context);
        errno = saved_errno;
        /* Without an alternate stack, this frame lies where the restart would put registers. */
        if (is_on_alternate_stack(context) && sleep_can_restart(context))
            sleep_restart(context);
    }
}

bool reserved_signal_take(reserved_handler *handler)
{
    struct kernel_sigaction current, ours = {.handler = on_signal,
                                             .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
                                             .mask = UINT64_MAX};
    kernel_sigaction_complete(&ours);
    if (!exchange(NULL, &current))
        return false;
    if (current.handler == on_signal)
        return true;
    /* A handler from before an attach may be gone by the time that it matters. */
    if (!on_timer && agent_is_attached())
        program_has_had_handlers();
    on_timer = handler;
    /* Noted both before and after: a setuid() may come at once, and glibc may come in between. */
    displaced = current;
    if (!exchange(&ours, &current))
        return false;
    if (current.handler != on_signal)
        displaced = current;
    return true;
}

void reserved_signal_discard(void)
{
    uint64_t only = UINT64_C(1) << (RESERVED_SIGNAL - 1);
    siginfo_t info;
    struct timespec no_wait = {0};
    while (on_timer && syscall(SYS_rt_sigtimedwait, &only, &info, &no_wait, sizeof(only)) > 0)
        if (info.si_code == SI_TKILL && ((displaced.flags & SA_SIGINFO) != 0))
            pass_on(RESERVED_SIGNAL, &info, NULL);
}

void reserved_signal_before_exec(void)
{
    struct kernel_sigaction current, action = displaced;
    if ((void *)action.handler == (void *)SIG_IGN && exchange(NULL, &current) &&
        current.handler == on_signal)
        exchange(&action, NULL);
}

bool reserved_signal_exchange(const struct kernel_sigaction *action, struct kernel_sigaction *old)
{
    if (!on_timer || !reserved_signal_take(on_timer))
        return false;
    struct kernel_sigaction before = displaced;
    if (action)
        displaced = *action;
    if (old)
        *old = before;
    return true;
}

void reserved_signal_put(sigset_t *set, bool member)
{
    unsigned long bit = 1UL << (RESERVED_SIGNAL - 1);
    set->__val[0] = member ? set->__val[0] | bit : set->__val[0] & ~bit;
}
