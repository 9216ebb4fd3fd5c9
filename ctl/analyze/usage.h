/* Where the time of each phase and each thread went.
 *
 * Wall, user and system time come from the index or the timeline, waiting and blocked time from
 * the timeline, the allocator's time from CPU samples, and counts of calls from the heap tracker
 * and callgrind. A figure that the recording doesn't hold is NAN.
 */
#pragma once

#include "load/timeline.h"

enum usage_figure {
    USAGE_WALL,
    USAGE_USER,
    USAGE_SYSTEM,
    USAGE_PARALLELISM,
    USAGE_WAITING,
    USAGE_BLOCKED,
    USAGE_ALLOCATOR,
    USAGE_PROGRAM,
    USAGE_ALLOCATOR_CALLS,
    USAGE_ALLOCATOR_MEAN,
    USAGE_CALLS,
    USAGE_INSTRUCTIONS,
    USAGE_CALL_MEAN,
    USAGE_FIGURE_COUNT
};

struct usage_type {
    const char *key, *title; /* for scripts and for people; the title may be NULL */
    enum unit unit;
};

extern const struct usage_type usage_types[USAGE_FIGURE_COUNT];

struct usage {
    double figures[USAGE_FIGURE_COUNT];
};

struct thread_usage {
    uint32_t phase; /* or EVERY_PHASE */
    int pid, tid;   /* a tid of 0 stands for the threads that have no row of their own */
    const char *name;
    struct usage usage;
};

struct usages {
    struct usage *phases; /* by the recording's phase */
    struct usage all;
    VECTOR(struct thread_usage) threads; /* each one in each of its phases, and in EVERY_PHASE */
    struct sentences notes;
};

void usages_compute(const struct view *view, const struct timelines *timelines,
                    struct usages *usages);
void usages_free(struct usages *usages);

json_t *usage_json(const struct usage *usage);
