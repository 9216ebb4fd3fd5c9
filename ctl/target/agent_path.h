/* Finding the agent and the other installed files. Each returns an allocated absolute path, or NULL
 * with a message. */
#pragma once

#define AGENT_FILE "libprofagent.so"

/* Beside the client in a build tree, or where it is installed, even if the prefix has moved. */
char *installed_file(const char *configured_folder, const char *name);

char *agent_path(void);

/* A path for LD_PRELOAD, which can't hold a space or a colon: a link to the agent, if need be. */
char *agent_preload_path(void);

/* The path as seen from any folder. It need not exist. */
char *absolute_path(const char *path);
