/* The listening socket, and who may connect to it. Call it under the command lock. */
#pragma once

#include "util/failure.h"

bool listener_open(struct failure *failure);

/* Removes the socket too, unless it is a parent's. */
void listener_close(bool remove);

/* The descriptor to wait on, or -1. Binds anew if the program has closed it behind the hooks. */
int listener_descriptor(void);

/* The same number, unchecked. It needs no lock, but may be outdated. */
int listener_last_descriptor(void);

/* Takes a waiting connection as a guarded descriptor. On failure errno says why. */
bool listener_accept(int *slot);

/* Whether the peer is root or the process's own user. A process that can take another user's ids
 * back, as after seteuid(), obeys root alone. So does one whose user can't be told from the users
 * outside its user namespace, if those may reach the socket. */
bool listener_trusts(int connection);

/* Passes on what the client knows of a container. Call it before the agent starts. */
void listener_rule_out_unmapped_peers(bool ruled_out);
