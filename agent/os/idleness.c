#include "os/idleness.h"

#include <stdatomic.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/descriptor.h"
#include "os/reserved_signal.h"
#include "os/thread_registry.h"
#include "os/threads.h"
#include "util/clock.h"

/* A pause is this many times as long as the program has slept so far. */
enum { PAUSE_FACTOR = 8, THREADS_MAX = 64 };
#define SHORTEST_SLEEP (5 * MILLISECOND)
#define LONGEST_PAUSE (4 * SECOND)
#define BAN (60 * SECOND)

/* Other polling is as frequent as this, so a shorter pause misses nothing. */
#define HARMLESS_PAUSE (160 * MILLISECOND)

static int alarm_fd = -1;
static int timers[THREADS_MAX];
static size_t timer_count;
static _Atomic uint64_t pause_end; /* 0 while there is no pause */
static _Atomic bool is_interrupted;
static uint64_t cpu_time, asleep_since, updated_at, banned_until;

/* 0 if there are too many threads to watch. */
static uint64_t sum_of_thread_clocks(void)
{
    uint64_t sum = 0, time;
    size_t count = 0;
    FOR_EACH_LIVE_THREAD (thread) {
        if (++count > THREADS_MAX)
            return 0;
        sum += thread_cpu_time(thread->tid, &time) ? time : 0;
    }
    return sum;
}

static bool open_alarm(void)
{
    if (descriptor_check(&alarm_fd))
        return true;
    sigset_t only = {0};
    reserved_signal_put(&only, true);
    descriptor_hold_begin();
    alarm_fd = signalfd(-1, &only, SFD_NONBLOCK | SFD_CLOEXEC);
    descriptor_guard(&alarm_fd);
    descriptor_hold_end();
    return alarm_fd >= 0;
}

static void read_alarm(void)
{
    struct signalfd_siginfo signal;
    while (pause_end && descriptor_check(&alarm_fd) && read(alarm_fd, &signal, sizeof(signal)) > 0)
        is_interrupted = true;
}

static bool set_timer(pid_t tid)
{
    struct sigevent delivery = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = RESERVED_SIGNAL};
    delivery._sigev_un._tid = threads_agent_id();
    return timer_count < THREADS_MAX &&
           syscall(SYS_timer_create, thread_cpu_clock(tid), &delivery, &timers[timer_count]) == 0 &&
           syscall(SYS_timer_settime, timers[timer_count++], 0,
                   &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0;
}

/* One that no hook announced may be running while all the known ones sleep. */
static bool finds_new_threads(void)
{
    uint64_t known = thread_registry_last_serial();
    thread_registry_refresh();
    return thread_registry_last_serial() != known;
}

/* A thread that begins after the first store ends the pause itself. */
static bool begin_pause(uint64_t end)
{
    is_interrupted = false;
    pause_end = end;
    bool is_watched = open_alarm();
    FOR_EACH_LIVE_THREAD (thread)
        is_watched = is_watched && set_timer(thread->tid);
    return is_watched;
}

void idleness_end_pause(void)
{
    while (timer_count > 0)
        syscall(SYS_timer_delete, timers[--timer_count]);
    read_alarm();
    pause_end = 0;
}

void idleness_update(uint64_t now)
{
    read_alarm();
    uint64_t time = now < banned_until ? 0 : sum_of_thread_clocks();
    bool has_run = !time || time != cpu_time || (pause_end && is_interrupted);
    if (has_run && pause_end && !is_interrupted && now - updated_at > HARMLESS_PAUSE)
        banned_until = now + BAN;
    cpu_time = time;
    updated_at = now;
    if (has_run) {
        asleep_since = now;
        idleness_end_pause();
        return;
    }
    uint64_t length = PAUSE_FACTOR * (now - asleep_since);
    uint64_t end = now + (length < LONGEST_PAUSE ? length : LONGEST_PAUSE);
    if (pause_end) {
        pause_end = end;
    } else if (now - asleep_since < SHORTEST_SLEEP) {
        return;
    } else if (finds_new_threads()) {
        asleep_since = now;
    } else if (!begin_pause(end)) {
        banned_until = now + BAN;
        idleness_end_pause();
    }
}

uint64_t idleness_put_off(uint64_t due)
{
    uint64_t end = pause_end;
    return end > due ? end : due;
}

int idleness_descriptor(void)
{
    return pause_end ? alarm_fd : -1;
}

void idleness_forget(void)
{
    descriptor_close(&alarm_fd);
    timer_count = 0;
    pause_end = cpu_time = banned_until = 0;
}

bool idleness_is_paused(void)
{
    return pause_end;
}

void idleness_note_activity(void)
{
    if (pause_end && gettid() != threads_agent_id())
        is_interrupted = true;
}

bool idleness_was_interrupted(void)
{
    if (gettid() != threads_agent_id())
        return true;
    read_alarm();
    return is_interrupted;
}
