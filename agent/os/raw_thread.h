/* A thread that only the kernel knows of.
 *
 * Once glibc knows of a second thread, malloc takes locks and shared_ptr turns atomic. So this one
 * is made by clone(), with zeroed thread-local storage for the C library and the agent. Since glibc
 * may go on as if there were one thread, it must never call malloc, stdio's streams, the loader or
 * a pthread function. There is one such thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The thread blocks every signal. Returns its id, or -1 with errno set. */
pid_t raw_thread_start(void (*run)(void));

/* For the thread itself, before it does more than make system calls: guards the end of its stack,
 * and sets the only variables of the C library's that may not be zero. */
void raw_thread_prepare(void);

/* Waits until the kernel no longer counts the last thread. False at the deadline. */
bool raw_thread_wait(uint64_t deadline);

/* In the child of a fork, which has no such thread. */
void raw_thread_after_fork(void);
