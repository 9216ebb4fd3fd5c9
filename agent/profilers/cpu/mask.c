#include "profilers/cpu/mask.h"

#include <sys/signalfd.h>

#include "os/next.h"
#include "profilers/cpu/cpu.h"
#include "profilers/cpu/timer.h"
#include "profilers/cpu/usage.h"
#include "util/self.h"

enum { TIMEOUT_MILLISECONDS = 1000 };

typedef int mask_function(int how, const sigset_t *set, sigset_t *old);

static _Thread_local bool seems_blocked, on_control_thread;

/* The control thread's id while it has the signal open, else 0. */
static _Atomic pid_t open_control_thread;

struct masked_lock masked_lock_take(struct lock *lock)
{
    struct masked_lock held = {.lock = lock};
    sigset_t all;
    sigfillset(&all);
    NEXT(pthread_sigmask)(SIG_BLOCK, &all, &held.mask);
    lock_take(lock);
    return held;
}

void masked_lock_release(struct masked_lock *held)
{
    lock_release(held->lock);
    NEXT(pthread_sigmask)(SIG_SETMASK, &held->mask, NULL);
}

static void change_sigprof(int how)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPROF);
    NEXT(pthread_sigmask)(how, &only, NULL);
}

/* A thread's mask can't be changed from outside, so one that blocks everything keeps SIGPROF open
 * for a later start too. No program names SIGSTKFLT: it is in a set only if that was filled. */
static bool should_stay_open(const sigset_t *set)
{
    return sigismember(set, SIGPROF) && !timer_program_has_signal() &&
           (timer_running() || sigismember(set, SIGSTKFLT));
}

static int change_mask(mask_function *real, int how, const sigset_t *set, sigset_t *old)
{
    if (self_busy())
        return real(how, set, old);
    bool seemed_blocked = seems_blocked;
    bool decides = set && (how == SIG_SETMASK || sigismember(set, SIGPROF));
    bool stays_open = set && how != SIG_UNBLOCK && should_stay_open(set);
    sigset_t open;
    if (stays_open) {
        open = *set;
        sigdelset(&open, SIGPROF);
    }
    int result = real(how, stays_open ? &open : set, old);
    if (result == 0 && decides)
        seems_blocked = stays_open;
    if (result == 0 && old && seemed_blocked)
        sigaddset(old, SIGPROF);
    return result;
}

EXPORT int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
    return change_mask(NEXT(sigprocmask), how, set, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
    return change_mask(NEXT(pthread_sigmask), how, set, old);
}

/* A thread that waits for any signal at all must not be handed a tick. */
static const sigset_t *without_ticks(const sigset_t *set, sigset_t *copy)
{
    if (self_busy() || !should_stay_open(set))
        return set;
    *copy = *set;
    sigdelset(copy, SIGPROF);
    return copy;
}

EXPORT int signalfd(int fd, const sigset_t *set, int flags)
{
    return NEXT(signalfd)(fd, without_ticks(set, &(sigset_t){0}), flags);
}

EXPORT int sigwait(const sigset_t *restrict set, int *restrict number)
{
    return NEXT(sigwait)(without_ticks(set, &(sigset_t){0}), number);
}

EXPORT int sigwaitinfo(const sigset_t *restrict set, siginfo_t *restrict info)
{
    return NEXT(sigwaitinfo)(without_ticks(set, &(sigset_t){0}), info);
}

EXPORT int sigtimedwait(const sigset_t *restrict set, siginfo_t *restrict info,
                        const struct timespec *restrict timeout)
{
    return NEXT(sigtimedwait)(without_ticks(set, &(sigset_t){0}), info, timeout);
}

void cpu_spare_signal(sigset_t *set)
{
    if (timer_running())
        sigdelset(set, SIGPROF);
}

void mask_make_real(void)
{
    if (seems_blocked)
        change_sigprof(SIG_BLOCK);
    seems_blocked = false;
}

void cpu_tend_control_thread(void)
{
    if (!on_control_thread) {
        on_control_thread = true;
        open_control_thread = 0;
        usage_adopt_control_thread();
    }
    for (bool open; (open = timer_running()) != (open_control_thread != 0);) {
        change_sigprof(open ? SIG_UNBLOCK : SIG_BLOCK);
        open_control_thread = open ? gettid() : 0;
    }
}

bool mask_await_control_thread(bool open)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + TIMEOUT_MILLISECONDS * MILLISECOND;
    while ((open_control_thread != 0) != open) {
        if (clock_read(CLOCK_MONOTONIC) > deadline)
            return false;
        NEXT(syscall)(SYS_nanosleep, &(struct timespec){.tv_nsec = 20000}, NULL);
    }
    return true;
}

void mask_close_control_thread(void)
{
    pid_t thread = open_control_thread;
    siginfo_t request = {.si_signo = SIGPROF, .si_code = SI_QUEUE};
    request.si_value.sival_ptr = (void *)&open_control_thread;
    if (thread && !on_control_thread &&
        NEXT(syscall)(SYS_rt_tgsigqueueinfo, getpid(), thread, SIGPROF, &request) == 0)
        mask_await_control_thread(false);
}

bool mask_handle_request(const siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != &open_control_thread)
        return false;
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGPROF);
    open_control_thread = 0;
    return true;
}

bool mask_on_control_thread(void)
{
    return on_control_thread;
}

void mask_after_fork(void)
{
    open_control_thread = 0;
}
