#include "profilers/cpu/sampler.h"

#include <sys/prctl.h>

#include "os/modules.h"
#include "os/next.h"
#include "profilers/cpu/context.h"
#include "profilers/cpu/mask.h"
#include "profilers/cpu/walker.h"
#include "util/self.h"

/* How many periods a thread's samples may be ahead of its clock, or behind it. */
enum { SLACK = 2 };

static _Atomic uint64_t period, handler_time, hook_time, lost_time, lost, truncated;
static _Atomic unsigned run; /* counts the starts */

/* Ticks on different threads take this lock, and nothing else does. */
static struct lock lock;
static struct samples samples;

/* Each side raises its own flag before it looks at the other's. */
static _Atomic bool paused;
static _Atomic int ticks_inside;
static _Thread_local bool is_pauser;

/* The reading of this thread's clock that its samples account for, and in which run. */
static _Thread_local int64_t accounted;
static _Thread_local unsigned accounted_run;

void sampler_begin(uint64_t new_period)
{
    period = new_period;
    run++;
}

/* How much time a tick stands for. Normally that is one period. But ticks merge during a long
 * system call, threads that run side by side don't get equal shares of them, and a sleeping thread
 * gets those that a busy one blocks; the thread's own clock shows all three. The slack keeps the
 * correction away from short threads, whose last period no later tick would make up for. */
static uint64_t weigh(int64_t now)
{
    int64_t one = (int64_t)period;
    if (accounted_run != run) {
        accounted_run = run;
        accounted = now - one;
    }
    int64_t owed = (now - accounted) / one;
    int64_t count = owed > 1 + SLACK ? owed - SLACK : owed < 1 - SLACK ? 0 : 1;
    accounted += count * one;
    return count * one;
}

static void record(void *context, uint64_t time)
{
    struct walk walk;
    walker_walk(&walk, context);
    char name[THREAD_NAME_SIZE] = "";
    prctl(PR_GET_NAME, name);
    lock_take(&lock);
    bool added = samples_add(&samples, gettid(), name, walk.frames, walk.depth, time);
    lock_release(&lock);
    truncated += walk.truncated;
    lost += !added;
    lost_time += added ? 0 : time;
}

static void take_sample(void *context)
{
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID), time = weigh((int64_t)start);
    if (self_busy() || modules_is_agent(context_pc(context))) {
        hook_time += time;
    } else if (time) {
        self_enter();
        record(context, time);
        self_leave();
        uint64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
        handler_time += spent;
        accounted += (int64_t)spent;
    }
}

void sampler_tick(void *context)
{
    /* The control thread's time is read from its clock. */
    if (mask_on_control_thread())
        return;
    ticks_inside++;
    if (!paused || is_pauser)
        take_sample(context);
    ticks_inside--;
}

struct samples *sampler_pause(void)
{
    is_pauser = true;
    paused = true;
    while (ticks_inside > 0)
        NEXT(syscall)(SYS_nanosleep, &(struct timespec){.tv_nsec = 10000}, NULL);
    return &samples;
}

void sampler_resume(void)
{
    paused = false;
    is_pauser = false;
}

struct tally sampler_tally(void)
{
    return (struct tally){usage_read(), handler_time, hook_time, lost_time, lost, truncated};
}

void sampler_after_fork(void)
{
    samples_free(&samples);
    handler_time = hook_time = lost_time = lost = truncated = 0;
    ticks_inside = 0;
    run++;
    sampler_resume();
}
