/* One span's record of the threads' lives: what the kernel counted, what was seen, and the waits
 * for locks. The caller locks. */
#pragma once

#include "profilers/stack_queue.h"
#include "profilers/stack_sums.h"
#include "waits.h"

enum { TALLY_THREADS_MAX = 4096 }; /* later threads share the id 0 */
enum { STRETCHES_MAX = 256 };

/* The kinds of a struct stack_event. */
enum {
    TALLY_LIVED,     /* for `time`; `detail` is the thread's routine */
    TALLY_RAN,       /* `time` on a CPU and `detail` ready for one */
    TALLY_LOCK_WAIT, /* `detail` is the lock; a `time` that is not its `length` stands for several
                      */
    TALLY_LOCK_HELD, /* the same, for the time that others waited */
};

/* A wait for a lock that was still going on when the tally was last brought up to date. */
struct open_wait {
    uint64_t start; /* 0 if there is none */
    uintptr_t lock;
    uint32_t node;
};

struct tallied_thread {
    pid_t tid;
    char name[THREAD_NAME_SIZE];
    uint32_t routine_node;
    uint64_t life, running, ready; /* by the kernel's clocks */
    uint64_t seen_asleep;          /* the sum of its sleeps below */
    uint64_t sleeps_seen;
    struct stack_key last_sleep;
    struct open_wait open_wait;
    uint64_t ended_wait_start; /* of its last wait for a lock */
};

/* A thread slept in one place for all this time. */
struct stretch {
    struct stack_key key;
    uint64_t start, duration; /* by CLOCK_MONOTONIC */
};

/* Zero it to begin with. */
struct tally {
    struct stack_sums sleeps;     /* `detail` is the reason, `count` the samples */
    struct stack_sums lock_waits; /* `detail` is the lock's address */
    struct stack_sums lock_holds; /* the same */
    struct stack_sums thread_ids; /* `count` is a position among the threads, from 1 */
    struct tallied_thread *threads;
    size_t thread_count, thread_capacity;
    struct stretch stretches[STRETCHES_MAX]; /* the longest */
    size_t stretch_count;
    /* Waits for locks count from `origin`, and earlier spans have them up to `counted_until`. */
    uint64_t origin, counted_until, settled_at;
    uint64_t lost;     /* events */
    bool lacks_stacks; /* /proc hid some thread */
    bool lacks_ready;  /* it had no schedstat */
    bool has_estimated_locks;
};

/* NULL if there is no memory. The first may move the others. */
struct tallied_thread *tally_thread(struct tally *tally, pid_t tid);
struct tallied_thread *tally_find_thread(const struct tally *tally, pid_t tid);

void tally_event(struct tally *tally, const struct stack_event *event, uint32_t node);
void tally_sleep(struct tally *tally, struct stack_key key, uint64_t time, unsigned samples);

/* This span's part of a thread's open wait. It enters the sums only as it ends, and then whole. */
struct stack_sum tally_open_wait(const struct tally *tally, const struct tallied_thread *thread);

/* For a stop, after which no end would be reported. */
void tally_close_waits(struct tally *tally);

/* Replaces a stretch of the thread's with the same start. */
void tally_stretch(struct tally *tally, struct stretch stretch);
void tally_free(struct tally *tally);
