/* Which of the programs that a profiled process runs get the agent. It is kept out of musl's: that
 * loader obeys LD_PRELOAD, and ends a program whose preloaded library needs glibc.
 *
 * This is safe in a child of vfork, and keeps errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool environment_preloads_agent(char *const environment[]);

/* False if the program is missing, or its loader will preload the agent. `file` may be NULL. */
bool program_may_lack_agent(const char *file, bool searches, char *const environment[]);

/* The room, in pointers, for musl_environment(); 1 unless the environment preloads the agent and
 * the program uses musl. With `searches`, a name without a slash is looked up in PATH. */
size_t musl_environment_room(const char *file, bool searches, char *const environment[]);

/* The environment itself if the room is 1, else a copy without the agent. */
char *const *musl_environment(char *const environment[], char **room, size_t size);

/* Declares `name` as the environment to run `file` with. */
#define ENVIRONMENT_FOR(name, file, searches, environment)                   \
    size_t name##_size = musl_environment_room(file, searches, environment); \
    char *name##_room[name##_size];                                          \
    char *const *name = musl_environment(environment, name##_room, name##_size)
