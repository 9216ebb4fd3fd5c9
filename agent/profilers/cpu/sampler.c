#include "profilers/cpu/sampler.h"

#include <string.h>
#include <sys/prctl.h>

#include "os/modules.h"
#include "os/reserved_signal.h"
#include "os/signal_context.h"
#include "os/signal_stack.h"
#include "os/threads.h"
#include "profilers/backends.h"
#include "profilers/cpu/rate.h"
#include "profilers/cpu/timers.h"
#include "profilers/cpu/walker.h"
#include "profilers/heap/heap.h"
#include "unwind/stacks.h"
#include "unwind/tables.h"
#include "util/compiler.h"
#include "util/own_stack.h"
#include "util/self.h"

#define LONGEST_WAIT SECOND
#define WAIT_FOR_WRITER (20 * MILLISECOND)

static struct stack_queue queue;
static _Atomic bool running;
static _Atomic uint64_t count, handler_time;
static uint64_t process_clock, agent_clock; /* as last read */

/* Guards the sums, and reading the queue. Lock order: the command lock, this one, the tables'. */
static struct lock lock;
static struct samples samples;

struct interruption {
    const siginfo_t *info;
    ucontext_t *context;
    const struct thread_record *self;
};

static void take_sample(void *pointer)
{
    const struct interruption *interruption = pointer;
    const struct thread_record *self = interruption->self;
    struct weight weight = timers_weigh(self, interruption->info);
    struct stack_event event = {.tid = self->tid, .time = weight.time, .detail = weight.is_system};
    if (!event.time)
        return;
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uintptr_t addresses[WALKER_BUFFER_SIZE];
    struct backtrace stack = {0};
    if (self_at_work() || modules_is_agent(signal_context_pc(interruption->context))) {
        event.kind = EVENT_IN_AGENT;
    } else {
        event.kind = EVENT_SAMPLE;
        stack = walker_walk(interruption->context, addresses);
    }
    prctl(PR_GET_NAME, event.thread_name);
    stack_queue_post(&queue, &event, stack);
    if (++count % RATE_STEP_SAMPLES == 0)
        backends_request_tick();
    uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID);
    timers_note_sample(self, start, end);
    handler_time += end - start;
}

static void on_signal(const siginfo_t *info, ucontext_t *context)
{
    struct thread_record *self = running ? thread_self() : NULL;
    void *stack = self ? signal_work_stack(self) : NULL;
    if (!stack)
        return;
    signal_stack_install_on_return(self, context);
    own_stack_call(stack, take_sample, &(struct interruption){info, context, self});
}

static void add_event(const struct stack_event *event, struct backtrace stack)
{
    samples_add(&samples, event, stack);
}

static struct stack_event clock_event(const struct thread_record *thread, uint64_t time,
                                      bool unsampled)
{
    return (struct stack_event){.tid = thread->tid,
                                .kind = unsampled ? EVENT_UNSAMPLED : EVENT_CLOCK,
                                .time = time,
                                .detail = (uintptr_t)thread->routine};
}

static void add_clock(const struct thread_record *thread, uint64_t time, bool unsampled)
{
    struct stack_event event = clock_event(thread, time, unsampled);
    if (!samples_has_name(&samples, event.tid))
        thread_name(event.tid, event.thread_name, sizeof(event.thread_name));
    add_event(&event, (struct backtrace){0});
}

static void post_clock(const struct thread_record *self, uint64_t time, bool unsampled)
{
    struct stack_event event = clock_event(self, time, unsampled);
    prctl(PR_GET_NAME, event.thread_name);
    stack_queue_post(&queue, &event, (struct backtrace){0});
}

static void drain(uint64_t patience)
{
    if (lock_take_within(&lock, patience)) {
        stack_queue_drain(&queue, add_event, 0);
        lock_release(&lock);
    }
}

static uint64_t advance(uint64_t *last, uint64_t now)
{
    uint64_t passed = now > *last ? now - *last : 0;
    *last += passed;
    return passed;
}

const struct samples *sampler_hold(void)
{
    if (!lock_take_within(&lock, LONGEST_WAIT))
        return NULL;
    stack_queue_drain(&queue, add_event, WAIT_FOR_WRITER);
    if (running) {
        timers_read_clocks(add_clock);
        stack_queue_drain(&queue, add_event, 0);
        samples.agent_time += advance(&agent_clock, threads_agent_time());
        samples.process_time += advance(&process_clock, clock_read(CLOCK_PROCESS_CPUTIME_ID));
    }
    samples.agent_time += atomic_exchange(&handler_time, 0);
    samples.lost += atomic_exchange(&queue.dropped, 0);
    return &samples;
}

const struct samples *sampler_hold_as_saved(void)
{
    return lock_take_within(&lock, LONGEST_WAIT) ? &samples : NULL;
}

void sampler_release(void)
{
    lock_release(&lock);
}

int sampler_start(uint64_t period)
{
    if (!tables_begin() || !stack_queue_prepare(&queue))
        return ENOMEM;
    if (!reserved_signal_take(on_signal))
        return errno;
    running = true;
    agent_clock = threads_agent_time();
    process_clock = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    int error = timers_start(period);
    running = !error;
    return error;
}

void sampler_stop(void)
{
    if (running && sampler_hold())
        sampler_release();
    running = false;
    timers_update(0);
    reserved_signal_discard();
}

bool sampler_is_running(void)
{
    return running;
}

void sampler_update(uint64_t period)
{
    reserved_signal_take(on_signal);
    drain(0);
    timers_update(period);
}

void sampler_reset(bool saved)
{
    if (saved ? !lock_take_within(&lock, LONGEST_WAIT) : !sampler_hold())
        return;
    samples_free(&samples);
    count = 0;
    /* The heap tracker does this once it has stacks of its own to keep. */
    if (!heap_has_begun() && tables_lock()) {
        stacks_reclaim();
        tables_unlock();
    }
    lock_release(&lock);
}

uint64_t sampler_count(void)
{
    return count;
}

/* The sums are left unfreed if the fork interrupted a change to them. */
void sampler_after_fork(void)
{
    if (lock_try(&lock))
        samples_free(&samples);
    memset(&samples, 0, sizeof(samples));
    lock.state = LOCK_FREE;
    running = false;
    count = handler_time = 0;
    stack_queue_after_fork(&queue);
    timers_after_fork();
}

void sampler_exclude_start_up(void)
{
    const struct thread_record *self = running ? thread_self() : NULL;
    if (self)
        handler_time += timers_exclude_time_so_far(self);
}

void sampler_thread_started(void)
{
    int saved_errno = errno;
    const struct thread_record *self = running ? thread_self() : NULL;
    if (self && reserved_signal_take(on_signal))
        timers_thread_started(self);
    errno = saved_errno;
}

void sampler_thread_ending(void)
{
    int saved_errno = errno;
    const struct thread_record *self = running ? thread_self() : NULL;
    if (self)
        timers_thread_ending(self, post_clock);
    errno = saved_errno;
}

void sampler_before_unload(void)
{
    if (queue.drained != queue.claimed)
        drain(LONGEST_WAIT);
}
