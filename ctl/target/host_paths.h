/* The host's names for the paths that an agent in a container reports. */
#pragma once

#include "target/connection.h"

/* The name of the recording's subfolder that attach gives to this process's container. Free it. */
char *container_folder_name(pid_t pid) NEVER_NULL;

/* Rewrites a reply's "dir" and "files" as paths on the host, where there are any. Returns whether
 * "dir" is then known to be the process's recording: a container can claim any path. */
bool host_paths_translate(pid_t pid, json_t *reply);
