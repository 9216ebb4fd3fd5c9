/* A copy of the process that does a job for the agent.
 *
 * The program doesn't notice it: no fork handler runs, no SIGCHLD comes, wait() passes it by, and
 * it holds none of the program's descriptors. It has one thread, so its job must take no lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns its pid, or -1 with errno set. The same thread must call helper_end(). */
pid_t helper_start(void (*job)(void *argument), void *argument);

struct helper_stack {
    _Alignas(64) char bytes[32 << 10];
};

/* The same without the cost of a copy, where that is safe. The job may then share all memory, and
 * the caller's thread-local variables, so it should only make system calls. */
pid_t helper_start_light(void (*job)(void *argument), void *argument, struct helper_stack *stack);

/* Kills it at the deadline. Returns whether it had finished its job. */
bool helper_end(pid_t helper, uint64_t deadline);

/* Zeroed memory that helpers share with the agent, or NULL. */
void *helper_map_shared(size_t size);
void helper_unmap_shared(void *memory, size_t size);
