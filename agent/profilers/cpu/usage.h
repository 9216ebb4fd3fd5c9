/* The CPU time that the kernel counted while the profiler ran. Samples only say how to divide it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct usage {
    uint64_t process;        /* nanoseconds */
    uint64_t control_thread; /* its part of them */
};

/* Totals since the process began. */
struct usage usage_read(void);

/* Whether the time from now on counts. */
void usage_count(bool counts);

/* Call it on each new control thread. */
void usage_adopt_control_thread(void);
void usage_after_fork(void);
