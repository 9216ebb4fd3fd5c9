#include "profilers/cpu/timer.h"

#include <errno.h>
#include <sys/time.h>

#include "os/next.h"
#include "os/process.h"
#include "profilers/cpu/cpu.h"
#include "profilers/cpu/mask.h"
#include "profilers/cpu/strays.h"
#include "profilers/cpu/usage.h"
#include "profilers/cpu/walker.h"

static const char has_handler[] = "the program has its own SIGPROF handler";
static const char has_timer[] = "the program uses the profiling timer (ITIMER_PROF) itself";

/* Guards all that follows. Lock order: the command lock, this one, then the usage's. */
static struct lock lock;
static _Atomic bool running, program_has_signal;
static const char *recalled;
static struct sigaction program_action;
static tick_handler *on_tick;
static struct itimerval interval;

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (info->si_code == SI_KERNEL) {
        strays_notice(context);
        on_tick(context);
    } else if (!strays_is_decoy(info) && !mask_handle_request(info, context) &&
               program_action.sa_handler == SIG_DFL) {
        /* Some process sent it, and it meets the disposition that the program believes it has. */
        NEXT(sigaction)(number, &program_action, NULL);
        raise(number);
    }
    errno = saved_errno;
}

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool is_armed(const struct itimerval *timer)
{
    return timer && timerisset(&timer->it_value);
}

/* libc's profil(), in a program built with -pg, takes signal and timer past every hook. */
static void notice_loss(void)
{
    struct sigaction current;
    if (running && NEXT(sigaction)(SIGPROF, NULL, &current) == 0 &&
        current.sa_sigaction != on_signal) {
        running = false;
        recalled = has_handler;
        usage_count(false);
    }
}

static const char *find_obstacle(void)
{
    struct sigaction current;
    struct itimerval timer;
    notice_loss();
    if (running)
        return NULL;
    if (NEXT(sigaction)(SIGPROF, NULL, &current) == 0 && is_handler(&current))
        return has_handler;
    return NEXT(getitimer)(ITIMER_PROF, &timer) == 0 && is_armed(&timer) ? has_timer : NULL;
}

const char *timer_obstacle(void)
{
    MASKED_LOCK(&lock);
    return find_obstacle();
}

const char *timer_start(tick_handler *handler, uint64_t period)
{
    MASKED_LOCK(&lock);
    const char *obstacle = find_obstacle();
    if (obstacle || running)
        return obstacle;
    on_tick = handler;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    NEXT(sigaction)(SIGPROF, &action, &program_action);
    running = true;
    recalled = NULL;
    usage_count(true);
    struct timeval every = {(time_t)(period / SECOND), (suseconds_t)(period % SECOND / 1000)};
    interval = (struct itimerval){every, every};
    NEXT(setitimer)(ITIMER_PROF, &interval, NULL);
    return NULL;
}

static void give_back(const char *reason)
{
    notice_loss();
    if (!running)
        return;
    NEXT(setitimer)(ITIMER_PROF, &(struct itimerval){0}, NULL);
    usage_count(false);
    running = false;
    recalled = reason;
    if (reason)
        mask_close_control_thread();
    /* Ignoring a signal discards it wherever it is pending. */
    NEXT(sigaction)(SIGPROF, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    NEXT(sigaction)(SIGPROF, &program_action, NULL);
}

void timer_stop(void)
{
    MASKED_LOCK(&lock);
    give_back(NULL);
}

const char *timer_recalled(void)
{
    MASKED_LOCK(&lock);
    notice_loss();
    return recalled;
}

void timer_after_fork(void)
{
    lock.state = LOCK_FREE;
    notice_loss();
    if (!running)
        return;
    usage_count(true);
    NEXT(setitimer)(ITIMER_PROF, &interval, NULL);
}

bool timer_running(void)
{
    return running;
}

void timer_while_running(void (*action)(void))
{
    MASKED_LOCK(&lock);
    notice_loss();
    if (running)
        action();
}

bool timer_program_has_signal(void)
{
    return program_has_signal;
}

static bool change_copy(const struct sigaction *action, struct sigaction *old)
{
    MASKED_LOCK(&lock);
    notice_loss();
    if (action)
        program_has_signal = is_handler(action);
    if (action && is_handler(action))
        give_back(has_handler);
    if (!running)
        return false;
    struct sigaction before = program_action;
    if (action)
        program_action = *action;
    if (old)
        *old = before;
    return true;
}

bool cpu_sigaction(const struct sigaction *action, struct sigaction *old)
{
    /* libprofiler installs a handler as it loads, which would take the signal for good. */
    if (walker_is_loading()) {
        if (old)
            *old = (struct sigaction){.sa_handler = SIG_DFL};
        return true;
    }
    bool done = change_copy(action, old);
    if (action && is_handler(action))
        mask_make_real();
    return done;
}

/* Whether a call about this timer should find it stopped, and change nothing. */
static bool hides_timer(int which, const struct itimerval *wanted)
{
    if (which != ITIMER_PROF || !running || !process_is_current())
        return false;
    MASKED_LOCK(&lock);
    notice_loss();
    if (is_armed(wanted))
        give_back(has_timer);
    return running;
}

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *restrict wanted,
                     struct itimerval *restrict old)
{
    bool hidden = hides_timer(which, wanted);
    if (which == ITIMER_PROF && is_armed(wanted) && process_is_current()) {
        program_has_signal = true;
        mask_make_real();
    }
    if (!hidden)
        return NEXT(setitimer)(which, wanted, old);
    if (old)
        *old = (struct itimerval){0};
    return 0;
}

EXPORT int getitimer(__itimer_which_t which, struct itimerval *value)
{
    int result = NEXT(getitimer)(which, value);
    if (result == 0 && hides_timer(which, NULL))
        *value = (struct itimerval){0};
    return result;
}
