/* Connecting to an agent. An address is a socket's path, or "@" and an abstract name. */
#pragma once

#include <sys/socket.h>

#include "target/agents.h"

/* A connection that doesn't block, or -1 and errno. */
int agent_connect(const struct agent *agent);

/* Tells who listens at an address, or sets errno. An abstract one is looked up in the network
 * namespace of `member`. */
bool agent_socket_probe(const char *address, pid_t member, struct ucred *peer);
