/* The stacks of threads, as mappings of the code that created them. A stack is held until its
 * thread has ended and has been joined or detached. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "profilers/heap/mappings.h"
#include "util/compiler.h"

void thread_stacks_before_create(uint32_t record, const pthread_attr_t *attributes);
void thread_stacks_after_create(uint32_t record, bool runs);
void thread_stacks_ending(void);

extern HIDDEN const struct mapping_hook thread_stacks_hooks[];

void thread_stacks_forget(void);
