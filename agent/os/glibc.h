/* All that depends on glibc's version or on its internals. */
#pragma once

#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Looks up the internals. Call it once, before the first thread or fork. */
void glibc_load(void);

/* A loaded and relocated object. */
struct found_object {
    const struct link_map *map;
    uintptr_t start, end;
    const void *eh_frame_header; /* or NULL */
};

/* Finds the object that holds an address, without a lock. Needs glibc 2.35. */
bool glibc_find_object(const void *address, struct found_object *found);

/* Unlike strerror(), both are safe in a signal handler. They need glibc 2.32. */
const char *error_text(int error);
const char *glibc_signal_name(int signal);

/* The threads that glibc counts, or 0 if unknown. The one that ends last calls exit(). */
unsigned glibc_thread_count(void);

/* The stack that a thread needs for the program's thread-local storage, or 0 if unknown. */
size_t glibc_minimum_stack(const pthread_attr_t *attributes);

/* Where the main thread's stack began. */
uintptr_t glibc_main_stack_end(void);

/* For the child of a fork. glibc leaves the lock of dl_iterate_phdr held there if another thread
 * had it, and the child's last save would wait for ever. */
void glibc_reset_loader_lock(void);
