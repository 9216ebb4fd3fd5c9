/* The control thread's sleep, and the clients that it serves when it wakes.
 *
 * libev runs only while someone is connected. Otherwise the thread sleeps in one select, so that an
 * agent that is never asked never wakes, as libev's loop would once a minute.
 */
#pragma once

#include <stdint.h>

/* Sleeps until `wake` is readable, the program ends a pause (os/idleness.h), a client has been
 * served, or the time is up; that may be NEVER. Gives up the command lock meanwhile. */
void server_wait(int wake, uint64_t nanoseconds);

/* The same for a thread that doesn't have the lock yet, and so leaves a client waiting. */
void server_wait_unlocked(int wake, uint64_t nanoseconds);

/* Closes every connection. */
void server_hang_up(void);

/* In the child of a fork: the socket, the connections and the loop are the parent's. */
void server_after_fork(void);
