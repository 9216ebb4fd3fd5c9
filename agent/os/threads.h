/* The threads of this process: which there are, and what the kernel has counted for each. All of it
 * is safe in a signal handler, and none of it is a cancellation point. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The control thread's id, or 0 while there is none. */
pid_t threads_agent_id(void);
void threads_set_agent_id(pid_t tid);

/* The CPU time of the agent's own threads, past and present. One that ends adds its own; the
 * control thread does so by setting the id to 0. */
uint64_t threads_agent_time(void);
void threads_add_agent_time(uint64_t nanoseconds);

/* Both include the control thread. The count is 0 without /proc. */
size_t threads_count(void);
void threads_each(void (*visit)(pid_t tid, void *context), void *context);

bool thread_exists(pid_t tid);

/* Leaves the name as it is if /proc doesn't say. */
void thread_name(pid_t tid, char *name, size_t size);

/* A thread's exact CPU time. False if it is gone. */
bool thread_cpu_time(pid_t tid, uint64_t *nanoseconds);
clockid_t thread_cpu_clock(pid_t tid);

/* CPU time by the scheduler's tick: coarse, and only good for the system's share of the whole. */
struct ticks {
    uint64_t user, all;
};

struct ticks thread_ticks(pid_t tid);

/* How long a thread has waited for a CPU, without a wait that is still going on. With a slot, the
 * file stays open in it for the next call. False if /proc doesn't say. */
bool thread_runqueue_time(pid_t tid, int *slot, uint64_t *nanoseconds);
