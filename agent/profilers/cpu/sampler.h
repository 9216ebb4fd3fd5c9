/* What happens at each tick: whose time it was, how much of it, and at which stack. */
#pragma once

#include "profilers/cpu/samples.h"
#include "profilers/cpu/usage.h"

/* Sums since the process began. Times are in nanoseconds. */
struct tally {
    struct usage usage;
    uint64_t handler_time;    /* measured: spent in taking samples */
    uint64_t hook_time;       /* sampled: in the agent's code, on the program's threads */
    uint64_t lost_time;       /* sampled: the table had no room for it */
    uint64_t lost, truncated; /* samples */
};

/* Before each start of the timer. */
void sampler_begin(uint64_t period);
void sampler_tick(void *context);

/* Between these two, other threads take no samples, and are neither in the table nor in libunwind.
 * None of them waits: a tick that is passed over is made up for later. */
struct samples *sampler_pause(void);
void sampler_resume(void);

struct tally sampler_tally(void);

/* In the child, in place of sampler_resume(). */
void sampler_after_fork(void);
