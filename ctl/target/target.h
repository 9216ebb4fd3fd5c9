/* The processes that a verb is meant for, and sending it to all of them. */
#pragma once

#include "target/connection.h"

/* How long to wait for a "status" that the command can do without. */
enum { STATUS_SECONDS = 5 };

/* What the user asked for. With no pid and no name, that is their only profiled tree. */
struct selector {
    pid_t pid;
    const char *name;
    bool only; /* leave out the descendants */
    double timeout_seconds;
};

struct target {
    agent_list agents; /* never empty after target_find(); the root is first */
    struct selector selector;
    bool is_partial; /* the tree has other processes too */
};

/* Returns -1, with a message that lists any choices, unless exactly one tree fits. */
int target_find(const struct selector *selector, struct target *target);
void target_free(struct target *target);

/* Drops the processes that have ended, and adds the new ones. */
void target_refresh(struct target *target);

/* The replies of the processes that carried a request out. */
typedef VECTOR(struct reply) reply_list;

/* Sends a request to every process, and then to those that were forked meanwhile. Names each
 * failure, and returns -1 if there was one. A descendant that ends before it answers is not a
 * failure. The recording is told of each process that missed a verb with a phase token. */
int target_send(struct target *target, const char *request, reply_list *served);
void replies_free(reply_list *replies);

/* Those of `all` that write to a recording. The path is absolute, and free of links. */
agent_list agents_recording_to(const agent_list *all, const char *folder, double timeout_seconds);
