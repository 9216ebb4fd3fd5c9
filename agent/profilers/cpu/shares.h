/* Dividing a span's CPU time among stacks, in the whole counts of a gperftools profile.
 *
 * A thread's own clock gives its total, and its samples only say how to divide that. So no thread
 * is charged another's time, whatever samples were missed.
 */
#pragma once

#include "profilers/cpu/samples.h"

struct share {
    uint32_t thread; /* a position among the samples' threads; one past them for the process */
    uint32_t node;
    uint64_t time, count; /* nanoseconds, and the same in periods */
    uint64_t samples;     /* 0 for time that no sample stands for */
};

struct shares {
    struct share *items; /* in the order of their threads; a count may be 0 */
    size_t count, capacity;
    uint64_t period;              /* microseconds */
    uint64_t overhead, unsampled; /* nanoseconds */
};

/* The period is the shortest time between two samples. False without memory. */
bool shares_make(struct shares *shares, const struct samples *samples, uint64_t shortest_period);

/* Counts in a fixed period of microseconds instead. */
void shares_set_period(struct shares *shares, uint64_t period);
void shares_free(struct shares *shares);
