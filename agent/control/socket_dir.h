/* The folder that holds a user's sockets: theirs alone, or the agent won't use it. */
#pragma once

#include <sys/types.h>

#include "util/failure.h"
#include "util/text.h"

/* NULL stands for the default. */
void socket_dir_choose(const char *path);

/* The path of a process's file there, such as its socket. The folder is made if need be. */
bool socket_dir_path(struct text *path, pid_t pid, const char *suffix, struct failure *failure);

/* Makes the folder of a user whom root is about to become. */
void socket_dir_prepare_for(uid_t user);
