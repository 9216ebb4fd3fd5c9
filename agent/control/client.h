/* One connection. It never blocks, and holds at most one request's worth of input and one reply:
 * a client that doesn't read isn't read from. Call it under the command lock. */
#pragma once

#include "control/commands.h"

struct client {
    int fd;
    bool open;
    bool input_ended;
    uint64_t last_heard;
    struct text input;
    struct reply reply;
    size_t sent; /* bytes of the reply */
};

/* False if there was no connection to take; errno says why. */
bool client_accept(struct client *client);

/* Whether to wait until the connection is writable, rather than readable. */
bool client_has_work(const struct client *client);

/* Reads, runs at most one request, and writes, as far as each is possible. */
void client_step(struct client *client);

/* Says why, if the connection has room for that, and closes it. */
void client_dismiss(struct client *client, const char *code, const char *sentence);
void client_close(struct client *client);
