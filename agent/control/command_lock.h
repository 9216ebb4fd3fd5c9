/* The command lock, which guards all the state of control/ and every call to a backend.
 *
 * The control thread holds it except while it sleeps. A thread of the program's holds it with
 * signals and cancellation off, inside self_enter(), and gets its errno back afterwards.
 *
 * Lock order: this lock, the tables', the module list's. No holder waits for the loader or calls
 * malloc. One may be stuck on a dead file server, so the program's threads wait with a time limit.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct saved_state {
    sigset_t mask, pending;
    int cancel_state, saved_errno;
};

/* False if the lock can't be had; the thread is then as it was. */
bool command_lock_enter(struct saved_state *saved);
void command_lock_leave(const struct saved_state *saved);

/* For the control thread. */
void command_lock_take(void);
void command_lock_release(void);
