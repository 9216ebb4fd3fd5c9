/* One request to an agent, and its reply. profctl-protocol(7) describes both. */
#pragma once

#include <jansson.h>

#include "protocol.h"
#include "target/agents.h"

enum { REPLY_SECONDS = 60 };

/* Adds " key=value" to a request, which is an allocated string that begins with the verb. A NULL
 * value adds nothing. */
void request_add(char **request, const char *key, const char *value);

struct reply {
    pid_t pid;
    json_t *json; /* NULL if the agent didn't answer */
    char *error;  /* safe to print; NULL if the reply is "ok" */
    bool gone;    /* it didn't answer because the process ended, or no longer has the agent */
    bool in_container;
    bool dir_is_doubtful; /* a container claims a "dir" that isn't known to be its own */
    int descriptors[PROTOCOL_DESCRIPTORS_MAX];
    size_t descriptor_count;
};

/* A member that is a string, or "". */
const char *reply_text(const struct reply *reply, const char *key);

/* Also closes the descriptors. */
void reply_free(struct reply *reply);

/* Asks several agents at once, and fills in a reply for each. It prints nothing. A stopped process
 * is not sent the request, since it would carry it out at some later time. */
void agents_ask(const struct agent *agents, size_t count, const char *request,
                double timeout_seconds, struct reply *replies);

/* Asks one agent. Returns 0 if the reply is "ok", else -1 with a message. Free it either way. */
int agent_ask(const struct agent *agent, const char *request, struct reply *reply);

/* Prints a reply's error, under the name of its process, and returns -1. */
int reply_report(const struct agent *agent, const struct reply *reply);

/* Seconds on the monotonic clock. */
double monotonic_seconds(void);
