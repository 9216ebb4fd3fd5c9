/* The command lock, which guards all the state of control/ and every call to a backend.
 *
 * The control thread holds it except while it sleeps. A thread of the program's pays a visit: with
 * signals and cancellation off, inside self_enter(), and leaving errno as it was.
 *
 * Lock order: this lock, the loader's, then the backends'. A constructor that forks or exits inside
 * dlopen breaks that order, so a visitor doesn't wait for ever.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct visit {
    sigset_t mask, pending;
    int cancel_state, saved_errno;
};

/* False if the lock can't be had; the thread is then as it was. */
bool gate_enter(struct visit *visit);
void gate_leave(const struct visit *visit);

/* For the control thread. */
void gate_lock(void);
void gate_unlock(void);

/* Says that the holder may be waiting for the loader, so that visitors give up sooner. */
void gate_set_loading(bool loading);

/* Sleeps while the word has this value. False once CLOCK_MONOTONIC has passed the deadline. */
bool futex_wait(_Atomic int *word, int value, uint64_t deadline);
void futex_wake(_Atomic int *word);
