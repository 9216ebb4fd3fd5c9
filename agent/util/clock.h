/* Time as a count of nanoseconds. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t nanoseconds)
{
    return (struct timespec){.tv_sec = nanoseconds / SECOND, .tv_nsec = nanoseconds % SECOND};
}

static inline uint64_t usage_cpu_time(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

/* One step of polling for something. False, without a sleep, once CLOCK_MONOTONIC has passed the
 * deadline. Keeps errno, and is no cancellation point. */
static inline bool sleep_briefly(uint64_t deadline)
{
    if (clock_read(CLOCK_MONOTONIC) >= deadline)
        return false;
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20000}, NULL);
    errno = saved_errno;
    return true;
}
