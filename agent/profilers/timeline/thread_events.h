/* The starts and ends of threads, queued by those threads for the next reading.
 *
 * It is a ring with many writers and one reader, so that no thread of the program ever waits for
 * the timeline. When the ring is full, an event is counted and dropped.
 */
#pragma once

#include "os/threads.h"
#include "profilers/timeline/rows.h"

struct thread_event {
    pid_t tid;
    bool ending;
    uint64_t time;

    /* For a thread that is ending, its last figures. */
    uint64_t running, waiting;
    struct ticks ticks;
    char name[THREAD_NAME_MAX];
};

/* These report the calling thread. */
void thread_events_post_started(void);
void thread_events_post_ending(void);

/* The rest need the command lock. */

/* False if memory ran out. The ring is never unmapped: a writer may be in it at any time. */
bool thread_events_prepare(void);
bool thread_events_take(struct thread_event *event);
uint64_t thread_events_dropped(void);
void thread_events_forget_dropped(void);

/* In a fork's child, where a writer may have vanished halfway. */
void thread_events_after_fork(void);
