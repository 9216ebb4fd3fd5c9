/* The agent's descriptors share a table with the program's, which may close or replace any number.
 *
 * So each one moves to a high number, is closed on exec, and is entered in a list that the hooks
 * for close, closefrom, close_range, dup2 and dup3 consult. Its owner keeps it in an int with a
 * fixed address, its slot: if the program wants that very number, the descriptor moves again,
 * under the command lock, and the slot changes. All of this is safe in a signal handler.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Like openat(), for a guarded descriptor. On failure the slot is -1, and errno says why. */
bool descriptor_open(int *slot, int folder, const char *path, int flags, mode_t mode);
bool descriptor_memfd(int *slot, const char *name);

/* Guards the new descriptor in the slot. It fails, keeping errno, if that is -1; and closes it if
 * there is no room. */
bool descriptor_guard(int *slot);

/* Guards a descriptor where and as it is, because something else knows its number. `evict` runs
 * under the command lock if the program wants the number; after it, the descriptor is lost. To
 * replace or close it yourself, release it first. */
bool descriptor_pin(int *slot, void (*evict)(void));

/* Closes the descriptor, unless it is -1 or no longer the agent's, and sets the slot to -1. */
void descriptor_close(int *slot);

/* Ends the guard, and leaves the descriptor open: for one that a library is about to close. */
void descriptor_release(int *slot);

/* False if the slot is -1 or the descriptor was lost to a call that no hook saw, such as a raw
 * system call, or any call after an attach. A lost descriptor's slot becomes -1. */
bool descriptor_check(int *slot);

/* A new descriptor is unguarded, at a low number, for a moment. Between these two calls the
 * program's close and dup2 wait, so keep it brief. They nest. Ticks and starts run inside them. */
void descriptor_hold_begin(void);
void descriptor_hold_end(void);

/* For the hooks. */

/* Brackets a call of the program's that closes or replaces descriptors. */
void descriptor_change_begin(void);
void descriptor_change_end(void);

/* For a change that closes a standard stream. The program may count on getting that number from its
 * next open() or dup(), so for a short time the holds of other threads wait until it has. */
void descriptor_expect_reopening(void);

/* The lowest guarded number that is at least `from`, or -1. */
int descriptor_next_guarded(unsigned from);
bool descriptor_is_guarded(int fd);

/* Frees a guarded number for the program. Call it under the command lock. */
void descriptor_vacate(int fd);
void descriptor_after_fork(void);
