/* Lets the control thread sleep while the program does.
 *
 * If none of the program's threads has run since the control thread last woke, a *pause* begins,
 * in which nothing needs to be polled. Each thread gets a timer on its CPU clock, which ends the
 * pause at the first tick that finds it running. Those timers signal only the control thread.
 *
 * A run between two ticks goes unnoticed. So a pause has an end, and a program that runs in that
 * way gets no other for a while.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These are for the control thread, under the command lock. Times are CLOCK_MONOTONIC. */

/* Call it at each wake-up. It begins, extends or ends a pause. */
void idleness_update(uint64_t now);
void idleness_end_pause(void);

/* The time at which polling is due, put off to the end of the pause if there is one. */
uint64_t idleness_put_off(uint64_t due);

/* Gets readable when a timer ends the pause; or -1. */
int idleness_descriptor(void);

/* For the child of a fork, and for a control thread that has ended its pause and leaves for good.
 */
void idleness_forget(void);

/* The rest is for any thread. */

bool idleness_is_paused(void);

/* The program is running. Safe in a signal handler. */
void idleness_note_activity(void);

/* Whether the program is known to have ended the last pause itself, and so has slept until then.
 * It needs the command lock. */
bool idleness_was_interrupted(void);
