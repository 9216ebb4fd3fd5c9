#include "profilers/cpu/usage.h"

#include <pthread.h>
#include <sys/resource.h>

#include "profilers/cpu/mask.h"

static struct lock lock;
static struct state {
    bool counting, has_control_thread;
    clockid_t control_clock;
    struct usage counted, last_reading;
} state;

static uint64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * UINT64_C(1000);
}

/* The process's clock moves in whole ticks while a timer runs on it; getrusage stays exact. */
static void catch_up(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    struct usage now = {nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
                        state.has_control_thread ? clock_read(state.control_clock) : 0};
    if (state.counting && now.process > state.last_reading.process)
        state.counted.process += now.process - state.last_reading.process;
    if (state.counting && now.control_thread > state.last_reading.control_thread)
        state.counted.control_thread += now.control_thread - state.last_reading.control_thread;
    state.last_reading = now;
}

struct usage usage_read(void)
{
    MASKED_LOCK(&lock);
    catch_up();
    return state.counted;
}

void usage_count(bool counts)
{
    MASKED_LOCK(&lock);
    catch_up();
    state.counting = counts;
}

void usage_adopt_control_thread(void)
{
    MASKED_LOCK(&lock);
    state.has_control_thread = true;
    state.control_clock = (clockid_t)(~(unsigned)gettid() << 3 | 6);
    state.last_reading.control_thread = 0;
}

void usage_after_fork(void)
{
    lock.state = LOCK_FREE;
    state = (struct state){0};
}
