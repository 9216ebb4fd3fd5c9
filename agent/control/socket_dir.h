/* The folder that holds a user's sockets: theirs alone, or the agent won't use it. */
#pragma once

#include <sys/types.h>

#include "util/failure.h"
#include "util/text.h"

/* NULL or "" stands for the default. */
void socket_dir_choose(const char *path);

/* For an agent that was attached in a container: the folder only names the abstract address. */
void socket_dir_forgo(void);

/* After socket_dir_path() has failed: whether there can be no folder, as under a read-only root. */
bool socket_dir_is_absent(void);

/* What takes the socket's place then, without its leading NUL. */
void socket_dir_abstract_name(struct text *name, const char *process_id);

/* The path of a process's file there, such as its socket. The folder is made if need be. */
bool socket_dir_path(struct text *path, pid_t pid, const char *suffix, struct failure *failure);

/* Makes the folder of a user whom root is about to become. */
void socket_dir_prepare_for(uid_t user);
