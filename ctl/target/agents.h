/* Finding profiled processes. Each has a socket, and /proc gives their parents;
 * no agent is asked anything, so a stopped process can't hold the search up. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"

struct agent {
    pid_t pid;
    pid_t parent;   /* its nearest ancestor in the same list, or 0 for the root of a tree */
    unsigned depth; /* 0 for a root */
    bool foreign;   /* its socket is another user's */
    bool in_container;
    char *name;   /* safe to print */
    char *socket; /* an address for agent_socket.h */
};

/* Each tree is listed from its root down, so a process is followed by its descendants. */
typedef VECTOR(struct agent) agent_list;

/* Every agent that this user can reach. Deletes the sockets of processes that have ended. */
agent_list agents_find(void);

/* Only those in the client's own runtime folders, which is quicker. */
agent_list agents_find_nearby(void);

/* Those of `all` that are one of the processes, or descend from one. */
agent_list agents_below(const agent_list *all, const pid_t *pids, size_t count);

const struct agent *agents_get(const agent_list *agents, pid_t pid);

/* Appends a copy. */
void agents_add(agent_list *agents, const struct agent *agent);
void agents_free(agent_list *agents);
