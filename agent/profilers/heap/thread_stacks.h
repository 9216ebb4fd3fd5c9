/* The stacks of threads, as mappings of the code that created them. A stack is held until its
 * thread has ended and has been joined or detached. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

void thread_stacks_before_create(uint32_t record, const pthread_attr_t *attributes);
void thread_stacks_after_create(uint32_t record, bool runs);
void thread_stacks_ending(void);

/* Returns the hook for a symbol, which from now on calls `original`; or NULL if it needs none.
 * The first definition keeps the hook, so that a sanitizer's stays in front of glibc's. */
void *thread_stacks_hook_for(const char *symbol, void *original);

void thread_stacks_forget(void);
