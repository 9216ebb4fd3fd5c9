/* What the kernel tells of this process's threads and memory. All of it is safe in a signal
 * handler, and none of it is a point of cancellation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"

/* CPU time by the scheduler's tick: coarse, and only good for the system's share of the whole. */
struct ticks {
    uint64_t user, all;
};

/* A thread's exact CPU time. False if it is gone. */
bool kernel_running(pid_t tid, uint64_t *nanoseconds);
struct ticks kernel_ticks(pid_t tid);

/* How long a thread has waited for a CPU, without a wait that is still going on. With a slot, the
 * file stays open in it for the next call. False if /proc doesn't say. */
bool kernel_waiting(pid_t tid, int *slot, uint64_t *nanoseconds);

/* Leaves the name as it is if /proc doesn't say. */
void kernel_thread_name(pid_t tid, char *name, size_t size);

/* 0 if /proc doesn't say. */
size_t kernel_thread_count(void);
void kernel_each_thread(void (*visit)(pid_t tid, void *context), void *context);

/* In bytes, or 0. The file stays open in the slot. */
uint64_t kernel_resident(int *slot);

/* Appends a whole file of /proc. */
bool kernel_read_file(const char *path, struct text *text);
