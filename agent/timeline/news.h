/* Word of threads that begin and end, on its way from those threads to the next reading.
 *
 * It is a ring with many writers and one reader, so that no thread of the program ever waits for
 * the timeline. When the ring is full, news is counted and dropped.
 */
#pragma once

#include "timeline/kernel.h"
#include "timeline/rows.h"

struct news {
    pid_t tid;
    bool ending;
    uint64_t time;

    /* For a thread that is ending, its last figures. */
    uint64_t running, waiting;
    struct ticks ticks;
    char name[THREAD_NAME_MAX];
};

/* These report the calling thread. */
void news_thread_started(void);
void news_thread_ending(void);

/* The rest need the command lock. */

/* False if memory ran out. The ring is never unmapped: a writer may be in it at any time. */
bool news_prepare(void);
bool news_take(struct news *news);
uint64_t news_dropped(void);
void news_forget_dropped(void);

/* In a fork's child, where a writer may have vanished halfway. */
void news_after_fork(void);
