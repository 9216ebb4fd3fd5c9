/* One span's samples, summed by thread and stack, and each thread's CPU time by its own clock. */
#pragma once

#include "profilers/stack_queue.h"
#include "profilers/stack_sums.h"

enum { SAMPLED_THREADS_MAX = 4096 }; /* later threads share the id 0 */

/* The kinds of a struct stack_event. In the last two, `detail` is the thread's routine. */
enum {
    EVENT_SAMPLE,    /* `time` is what it stands for; `detail` is 1 for system time alone */
    EVENT_IN_AGENT,  /* the same, for a sample in the agent's code, with no stack */
    EVENT_CLOCK,     /* `time` has passed on the thread's clock */
    EVENT_UNSAMPLED, /* the same, for time in which it had no sample */
};

struct sampled_thread {
    pid_t tid;
    char name[THREAD_NAME_SIZE];
    uint32_t unsampled_node;    /* for time that no sample stands for */
    uint64_t clock, unsampled;  /* nanoseconds by the kernel: with samples, and without */
    uint64_t sampled, in_agent; /* nanoseconds that samples stand for */
    uint64_t system;            /* the part of `sampled` that is system time alone */
};

/* Zero it to begin with. */
struct samples {
    struct stack_sums stacks; /* `detail` is twice the thread's position, plus 1 for system time */
    struct stack_sums thread_ids; /* `count` is that position, from 1 */
    struct sampled_thread *threads;
    size_t thread_count, thread_capacity;
    uint64_t process_time, agent_time; /* the second is the measured part of the first */
    uint64_t lost, truncated;          /* samples */
};

void samples_add(struct samples *samples, const struct stack_event *event, struct backtrace stack);
bool samples_has_name(const struct samples *samples, pid_t tid);
void samples_free(struct samples *samples);
