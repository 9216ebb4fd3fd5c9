/* Which of the programs that a profiled process runs get the agent. It is kept out of musl's: that
 * loader obeys LD_PRELOAD, and ends a program whose preloaded library needs glibc.
 *
 * This is safe in a child of vfork, and keeps errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool environment_preloads_agent(char *const environment[]);

enum program_kind { PROGRAM_MISSING, PROGRAM_OTHER, PROGRAM_MUSL, PROGRAM_PRELOADABLE };

/* Reads the file's start. With `searches`, a name without a slash is looked up in PATH. */
enum program_kind program_examine(const char *file, bool searches);

/* False if the program is missing, or its loader will preload the agent. */
bool program_may_lack_agent(enum program_kind kind, char *const environment[]);

/* The room, in pointers, for musl_environment(); 1 unless the environment preloads the agent and
 * the program uses musl. */
size_t musl_environment_room(enum program_kind kind, char *const environment[]);

/* The environment itself if the room is 1, else a copy without the agent. */
char *const *musl_environment(char *const environment[], char **room, size_t size);

/* Declares `name` as the environment to run such a program with. */
#define ENVIRONMENT_FOR(name, kind, environment)                   \
    size_t name##_size = musl_environment_room(kind, environment); \
    char *name##_room[name##_size];                                \
    char *const *name = musl_environment(environment, name##_room, name##_size)
