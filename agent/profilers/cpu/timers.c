#include "profilers/cpu/timers.h"

#include "os/reserved_signal.h"
#include "os/signal_stack.h"
#include "os/threads.h"
#include "profilers/backends.h"
#include "profilers/cpu/perf_events.h"
#include "profilers/cpu/rate.h"
#include "util/hash.h"
#include "util/lock.h"
#include "util/pages.h"

#define LONGEST_WAIT (200 * MILLISECOND)
#define EVERY_TICK (MILLISECOND / 20) /* a period that has run out whenever the kernel looks */

enum {
    THREADS_MAX = SIGNAL_STACK_THREADS_MAX,
    BATCH_MAX = 64,
    QUIET_TICKS_MAX = 8,
    SILENT_PERIODS_MAX = 10
};

struct thread_timer {
    /* The thread itself and the holder of the command lock take this. The handler doesn't. */
    struct lock lock;
    _Atomic uint64_t serial; /* of the thread, or 0 while there is no timer */
    uint64_t ended_serial;
    int id;
    void *event;
    uint64_t reported; /* a reading of its clock */

    _Atomic uint64_t period, event_period, in_handler;
    _Atomic uint64_t silent_since; /* its clock at the last sample, or at the start */
    _Atomic bool wants_event, has_sample;
    struct ticks ticks;           /* at the timer's last signal */
    _Atomic unsigned quiet_ticks; /* in user mode, since the event's last signal */
};

static struct thread_timer *timers; /* by the registry's index */
static _Atomic uint64_t period;     /* 0 while stopped */
static bool has_had_event;
static _Atomic bool has_had_tick;

static struct thread_timer *timer_of(const struct thread_record *thread)
{
    return timers && thread->index < THREADS_MAX ? &timers[thread->index] : NULL;
}

static struct thread_timer *lock_timer(const struct thread_record *thread)
{
    struct thread_timer *timer = timer_of(thread);
    return timer && lock_take_within(&timer->lock, LONGEST_WAIT) ? timer : NULL;
}

static void close_event(struct thread_timer *timer)
{
    perf_event_close(timer->event);
    timer->event = NULL;
}

static void delete_timer(struct thread_timer *timer)
{
    if (atomic_exchange(&timer->serial, 0))
        syscall(SYS_timer_delete, timer->id);
    close_event(timer);
}

/* The first signal comes at a random point of the period, so that short threads get their share. */
static void set_period(struct thread_timer *timer, pid_t tid, uint64_t wanted)
{
    bool by_ticks = wanted <= rate_kernel_tick();
    if (by_ticks && (!timer->period || timer->period > rate_kernel_tick()))
        timer->ticks = thread_ticks(tid);
    uint64_t every = by_ticks ? EVERY_TICK : wanted;
    uint64_t first = 1 + hash_combine(tid, clock_read(CLOCK_MONOTONIC)) % every;
    timer->period = wanted;
    timer->wants_event = timer->event && wanted < rate_kernel_tick();
    close_event(timer);
    timer->quiet_ticks = QUIET_TICKS_MAX;
    syscall(SYS_timer_settime, timer->id, 0,
            &(struct itimerspec){clock_timespec(every), clock_timespec(first)}, NULL);
}

static int create_timer(struct thread_timer *timer, const struct thread_record *thread)
{
    pid_t tid = thread->tid;
    struct sigevent delivery = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = RESERVED_SIGNAL};
    delivery._sigev_un._tid = tid;
    if (!tid || syscall(SYS_timer_create, thread_cpu_clock(tid), &delivery, &timer->id) != 0)
        return errno;
    thread_cpu_time(tid, &timer->reported);
    timer->period = timer->in_handler = 0;
    timer->silent_since = timer->reported;
    timer->has_sample = false;
    timer->serial = thread->serial;
    return 0;
}

/* Brings a record's timer in line with its state and with the period. Returns errno, or 0. */
static int update_timer(const struct thread_record *thread)
{
    struct thread_timer *timer = lock_timer(thread);
    if (!timer)
        return 0;
    uint64_t wanted = period;
    bool needed = wanted && thread->state == THREAD_LIVE && timer->ended_serial != thread->serial;
    if (!needed || timer->serial != thread->serial)
        delete_timer(timer);
    int error = needed && !timer->serial ? create_timer(timer, thread) : 0;
    if (timer->serial && timer->period != wanted)
        set_period(timer, thread->tid, wanted);
    lock_release(&timer->lock);
    return error;
}

static void open_events(const struct thread_record *const *threads, size_t count)
{
    struct perf_request requests[BATCH_MAX];
    for (size_t i = 0; i < count; i++)
        requests[i] = (struct perf_request){.tid = threads[i]->tid};
    const char *obstacle = perf_events_open(requests, count, period);
    for (size_t i = 0; i < count; i++) {
        struct thread_timer *timer = requests[i].event ? lock_timer(threads[i]) : NULL;
        if (timer && timer->serial && threads[i]->tid == requests[i].tid) {
            timer->event = requests[i].event;
            timer->event_period = period;
            has_had_event = true;
        } else {
            perf_event_close(requests[i].event);
        }
        if (timer)
            lock_release(&timer->lock);
    }
    if (obstacle)
        rate_limit(obstacle, !has_had_event);
}

static void renew_events(void)
{
    const struct thread_record *threads[BATCH_MAX];
    size_t count = 0;
    FOR_EACH_LIVE_THREAD (thread) {
        struct thread_timer *timer = timer_of(thread);
        if (count == BATCH_MAX || !timer || !timer->wants_event || !lock_timer(thread))
            continue;
        close_event(timer);
        timer->wants_event = false;
        lock_release(&timer->lock);
        threads[count++] = thread;
    }
    if (count)
        open_events(threads, count);
}

void timers_update(uint64_t wanted)
{
    period = wanted;
    for (size_t i = 0; i < thread_registry_size(); i++)
        update_timer(thread_registry_at(i));
    if (wanted && wanted < rate_kernel_tick())
        renew_events();
}

int timers_start(uint64_t wanted)
{
    if (!timers)
        timers = pages_map(THREADS_MAX * sizeof(*timers));
    if (!timers)
        return ENOMEM;
    has_had_event = false;
    period = wanted;
    int error = 0;
    bool any = false;
    FOR_EACH_LIVE_THREAD (thread) {
        error = update_timer(thread);
        any |= !error;
    }
    if (!any && error)
        period = 0;
    return any ? 0 : error;
}

void timers_hurry(void)
{
    FOR_EACH_LIVE_THREAD (thread)
        if (thread->tid == getpid() && timer_of(thread))
            timer_of(thread)->wants_event = true;
}

static void read_clock(struct thread_timer *timer, const struct thread_record *thread,
                       clock_report *report, bool is_last)
{
    uint64_t now;
    if (timer->serial != thread->serial || !thread_cpu_time(thread->tid, &now))
        return;
    timer->reported += atomic_exchange(&timer->in_handler, 0);
    if (now <= timer->reported)
        return;
    uint64_t since = timer->silent_since,
             longest = timer->period > rate_kernel_tick() ? timer->period : rate_kernel_tick();
    bool is_silent = (is_last && !timer->has_sample) || now > since + SILENT_PERIODS_MAX * longest;
    uint64_t sampled_until = !is_silent ? now : since > timer->reported ? since : timer->reported;
    if (sampled_until > timer->reported)
        report(thread, sampled_until - timer->reported, false);
    if (now > sampled_until)
        report(thread, now - sampled_until, true);
    timer->reported = now;
}

void timers_read_clocks(clock_report *report)
{
    FOR_EACH_LIVE_THREAD (thread) {
        struct thread_timer *timer = lock_timer(thread);
        if (timer) {
            read_clock(timer, thread, report, false);
            lock_release(&timer->lock);
        }
    }
}

void timers_after_fork(void)
{
    pages_unmap(timers, THREADS_MAX * sizeof(*timers));
    timers = NULL;
    period = 0;
    has_had_tick = false;
    perf_events_after_fork();
}

void timers_thread_started(const struct thread_record *self)
{
    update_timer(self);
}

void timers_thread_ending(const struct thread_record *self, clock_report *report)
{
    struct thread_timer *timer = lock_timer(self);
    if (!timer)
        return;
    read_clock(timer, self, report, true);
    delete_timer(timer);
    timer->ended_serial = self->serial;
    lock_release(&timer->lock);
}

static void ask_for_event(struct thread_timer *timer)
{
    if (timer->period < rate_kernel_tick() && !atomic_exchange(&timer->wants_event, true))
        backends_request_tick();
}

/* The kernel charges each of its ticks to user or system time, by where it found the thread. A
 * thread that got no perf event, or whose event has fallen silent, asks again now and then. */
static struct weight weigh_ticks(struct thread_timer *timer, pid_t tid)
{
    enum { TICKS_BETWEEN_REQUESTS = 64 };
    struct ticks before = timer->ticks;
    timer->ticks = thread_ticks(tid);
    uint64_t all = timer->ticks.all - before.all, user = timer->ticks.user - before.user;
    if (timer->ticks.all < before.all || user > all)
        return (struct weight){0};
    unsigned quiet = timer->quiet_ticks;
    /* An event costs a thread and a wake-up, and many processes end before their second tick. */
    if (quiet == QUIET_TICKS_MAX && !has_had_tick && !atomic_exchange(&has_had_tick, true))
        return (struct weight){.time = all};
    timer->quiet_ticks += user != 0 || quiet >= QUIET_TICKS_MAX;
    if (quiet % TICKS_BETWEEN_REQUESTS == QUIET_TICKS_MAX)
        ask_for_event(timer);
    bool has_event = quiet < QUIET_TICKS_MAX && timer->period < rate_kernel_tick();
    return (struct weight){has_event ? all - user : all, has_event};
}

struct weight timers_weigh(const struct thread_record *self, const siginfo_t *info)
{
    struct thread_timer *timer = timer_of(self);
    if (!timer || timer->serial != self->serial)
        return (struct weight){0};
    if (info->si_code == SI_TIMER && timer->period > rate_kernel_tick())
        return (struct weight){.time = timer->period * (1 + (uint64_t)info->si_overrun)};
    if (info->si_code == SI_TIMER)
        return weigh_ticks(timer, self->tid);
    timer->quiet_ticks = info->si_code == POLL_HUP ? QUIET_TICKS_MAX : 0;
    if (info->si_code == POLL_HUP)
        ask_for_event(timer);
    return (struct weight){.time = timer->event_period};
}

uint64_t timers_exclude_time_so_far(const struct thread_record *self)
{
    struct thread_timer *timer = timer_of(self);
    if (!timer || timer->serial != self->serial || timer->has_sample)
        return 0;
    uint64_t time = clock_read(CLOCK_THREAD_CPUTIME_ID) - timer->reported;
    timer->in_handler += time;
    return time;
}

void timers_note_sample(const struct thread_record *self, uint64_t start, uint64_t end)
{
    struct thread_timer *timer = timer_of(self);
    timer->in_handler += end - start;
    timer->silent_since = end;
    timer->has_sample = true;
}
