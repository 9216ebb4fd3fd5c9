/* One connection. It never blocks, and holds at most one request's worth of input and one reply:
 * a client that doesn't read isn't read from. Call it under the command lock. */
#pragma once

#include "control/commands.h"

struct connection {
    int fd;
    bool open;
    bool input_ended;
    uint64_t last_heard;
    struct text input;
    struct reply reply;
    size_t sent; /* bytes of the reply */
};

/* False if there was no connection to take; errno says why. */
bool connection_accept(struct connection *connection);

/* Whether to wait until the connection is writable, rather than readable. */
bool connection_has_work(const struct connection *connection);

/* Reads, runs at most one request, and writes, as far as each is possible. */
void connection_step(struct connection *connection);

/* Says why, if the connection has room for that, and closes it. */
void connection_dismiss(struct connection *connection, const char *code, const char *sentence);
void connection_close(struct connection *connection);
