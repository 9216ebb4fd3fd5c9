#include "timeline/news.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pages.h"

enum { RING_SIZE = 8192 };

struct slot {
    _Atomic bool ready;
    struct news news;
};

static struct slot *_Atomic ring;
static _Atomic uint64_t claimed, taken, dropped;
static _Thread_local uint64_t started_at;

static void post(const struct news *news)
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
    slot->news = *news;
    slot->ready = true;
}

void news_thread_started(void)
{
    started_at = clock_read(CLOCK_MONOTONIC);
    post(&(struct news){.tid = gettid(), .time = started_at});
}

void news_thread_ending(void)
{
    int saved_errno = errno;
    struct news news = {.tid = gettid(), .ending = true, .time = clock_read(CLOCK_MONOTONIC)};
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    kernel_running(news.tid, &news.running);
    news.ticks = kernel_ticks(news.tid);
    prctl(PR_GET_NAME, news.name);

    /* Opening a file would be a large part of a short thread's cost, and one that never blocked
     * waited whenever it didn't run. */
    uint64_t life = news.time - started_at;
    if (started_at && usage.ru_nvcsw == 0)
        news.waiting = life > news.running ? life - news.running : 0;
    else
        kernel_waiting(news.tid, NULL, &news.waiting);
    post(&news);
    errno = saved_errno;
}

bool news_prepare(void)
{
    if (!ring)
        ring = pages_map(RING_SIZE * sizeof(struct slot));
    return ring;
}

bool news_take(struct news *news)
{
    struct slot *slot = &ring[taken % RING_SIZE];
    if (!slot->ready)
        return false;
    *news = slot->news;
    slot->ready = false;
    taken++;
    return true;
}

uint64_t news_dropped(void)
{
    return dropped;
}

void news_forget_dropped(void)
{
    dropped = 0;
}

void news_after_fork(void)
{
    for (; taken < claimed; taken++)
        ring[taken % RING_SIZE].ready = false;
    started_at = 0;
}
