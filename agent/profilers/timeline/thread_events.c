#include "profilers/timeline/thread_events.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/pages.h"

enum { RING_SIZE = 8192 };

struct slot {
    _Atomic bool ready;
    struct thread_event event;
};

static struct slot *_Atomic ring;
static _Atomic uint64_t claimed, taken, dropped;
static _Thread_local uint64_t started_at;

static void post(const struct thread_event *event)
{
    uint64_t position;
    do {
        uint64_t oldest = taken;
        position = claimed;
        if (!ring || position - oldest >= RING_SIZE) {
            dropped++;
            return;
        }
    } while (!atomic_compare_exchange_weak(&claimed, &position, position + 1));
    struct slot *slot = &ring[position % RING_SIZE];
    slot->event = *event;
    slot->ready = true;
}

void thread_events_post_started(void)
{
    started_at = clock_read(CLOCK_MONOTONIC);
    post(&(struct thread_event){.tid = gettid(), .time = started_at});
}

void thread_events_post_ending(void)
{
    int saved_errno = errno;
    struct thread_event event = {
        .tid = gettid(), .ending = true, .time = clock_read(CLOCK_MONOTONIC)};
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    thread_cpu_time(event.tid, &event.running);
    event.ticks = thread_ticks(event.tid);
    prctl(PR_GET_NAME, event.name);

    /* Opening a file would be a large part of a short thread's cost, and one that never blocked
     * waited whenever it didn't run. */
    uint64_t life = event.time - started_at;
    if (started_at && usage.ru_nvcsw == 0)
        event.waiting = life > event.running ? life - event.running : 0;
    else
        thread_runqueue_time(event.tid, NULL, &event.waiting);
    post(&event);
    errno = saved_errno;
}

bool thread_events_prepare(void)
{
    if (!ring)
        ring = pages_map(RING_SIZE * sizeof(struct slot));
    return ring;
}

bool thread_events_take(struct thread_event *event)
{
    struct slot *slot = &ring[taken % RING_SIZE];
    if (!slot->ready)
        return false;
    *event = slot->event;
    slot->ready = false;
    taken++;
    return true;
}

uint64_t thread_events_dropped(void)
{
    return dropped;
}

void thread_events_forget_dropped(void)
{
    dropped = 0;
}

void thread_events_after_fork(void)
{
    for (; taken < claimed; taken++)
        ring[taken % RING_SIZE].ready = false;
    started_at = 0;
}
