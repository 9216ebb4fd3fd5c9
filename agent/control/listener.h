/* The listening socket, and who may connect to it. Call it under the command lock. */
#pragma once

#include "util/failure.h"

bool listener_open(struct failure *failure);

/* Removes the socket too, unless it is a parent's. */
void listener_close(bool remove);

/* The descriptor to wait on, or -1. Binds anew if the program has closed it behind the hooks. */
int listener_descriptor(void);

/* Takes a waiting connection as a guarded descriptor. On failure errno says why. */
bool listener_accept(int *slot);

/* Whether the peer is root or the process's own user. A process that can take another user's ids
 * back, as after seteuid(), obeys root alone. */
bool listener_trusts(int connection);
