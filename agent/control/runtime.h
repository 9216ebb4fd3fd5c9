/* The folder that holds a user's sockets: theirs alone, or the agent won't use it. */
#pragma once

#include <sys/types.h>

#include "base/backend.h"

/* NULL stands for the default. */
void runtime_choose(const char *path);

/* The path of a process's file there, such as its socket. The folder is made if need be. */
bool runtime_path(struct text *path, pid_t pid, const char *suffix, struct failure *failure);

/* Makes the folder of a user whom root is about to become. */
void runtime_prepare_for(uid_t user);
