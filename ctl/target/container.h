/* Reaching into a container from the host.
 *
 * A container here is any process that doesn't share the client's files or pids. Functions that
 * return a descriptor return -1 and set errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Identifies a process's namespace of a kind, such as "mnt" or "net". 0 if it can't be read. */
ino_t namespace_of(pid_t pid, const char *kind);

/* Also true if that can't be read. */
bool namespace_is_ours(pid_t pid, const char *kind);

/* Whether the process has another root folder, other mounts or other pids than the client. */
bool is_in_container(pid_t pid);

/* The client's id for a user of the process's user namespace, or NO_USER if it isn't mapped. */
#define NO_USER ((uid_t)-1)
uid_t container_user(pid_t pid, uid_t inside);

/* A new UNIX socket in the process's network namespace, where its abstract addresses are. A pid of
 * 0 means the client. */
int container_socket(pid_t pid, int type);

/* A descriptor of the same folder that is safe to give to a container: its ".." is itself. */
int container_confine_folder(int folder);
