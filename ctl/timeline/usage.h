/* Where the time of each phase and each thread went.
 *
 * Wall, user and system time come from the index or the timeline, waiting and blocked time from
 * the timeline, the allocator's time from CPU samples, and counts of calls from the heap tracker
 * and callgrind. A figure that the recording doesn't hold is NAN.
 */
#pragma once

#include "timeline/timeline.h"
#include "write/table.h"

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

/* The selection is the one that the input was loaded with. */
void usages_compute(const struct input *input, const struct selection *selection,
                    const struct timelines *timelines, struct usages *usages);
void usages_free(struct usages *usages);

/* Appends a column for each figure. People see those that `shown` has, and none if it is NULL. */
void usage_columns(struct table *table, const struct usage *shown);
void usage_cells(struct table *table, const struct usage *usage);
json_t *usage_json(const struct usage *usage);
