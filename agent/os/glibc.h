/* All that depends on glibc's version or on its internals. */
#pragma once

#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Where the main thread's stack began. */
uintptr_t glibc_main_stack_end(void);

/* Whether glibc may unload the object by itself, past the hook for dlclose: iconv's modules. */
bool glibc_may_unload(const struct link_map *map);

/* Whether a SIGABRT comes from abort(), which ends the process even if the handler returns. */
bool glibc_is_aborting(const siginfo_t *info, const void *context);
