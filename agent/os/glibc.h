/* All that depends on glibc's version or on its internals. */
#pragma once

#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "util/failure.h"

/* A loaded and relocated object. */
struct found_object {
    const struct link_map *map;
    uintptr_t start, end;
    const void *eh_frame_header; /* or NULL */
};

/* Finds the object that holds an address, without a lock. It must not be unloaded meanwhile. */
bool glibc_find_object(const void *address, struct found_object *found);

/* Whether any object holds the address. Safe while that one is being unloaded. */
bool glibc_has_object(const void *address);

/* Whether the internals of this glibc are as the agent expects. */
bool glibc_is_usable(struct failure *why_not);

/* Unlike strerror(), both are safe in a signal handler. */
const char *error_text(int error);
const char *glibc_signal_name(int signal);

/* What the stat functions call in a program that was built before 2.33. No header has them now. */
int __fxstat(int version, int fd, struct stat *file);
int __fxstat64(int version, int fd, struct stat64 *file);
int __fxstatat(int version, int folder, const char *path, struct stat *file, int flags);
int __fxstatat64(int version, int folder, const char *path, struct stat64 *file, int flags);

/* Where the main thread's stack began. */
uintptr_t glibc_main_stack_end(void);

/* Whether glibc may unload the object by itself, past the hook for dlclose: iconv's modules. */
bool glibc_may_unload(const struct link_map *map);

/* Whether a SIGABRT comes from abort(), which ends the process even if the handler returns. */
bool glibc_is_aborting(const siginfo_t *info, const void *context);
