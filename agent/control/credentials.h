/* The control thread's privileges, which must never exceed the program's.
 *
 * Linux keeps ids and capabilities for each thread, and glibc changes them only in the threads that
 * it knows. The hooks deal with calls through the C library. For the rest, the control thread
 * compares itself with the main thread each time that it wakes. Call these under the command lock.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the real, effective and saved ids are the same, for the user and for the group. */
bool credentials_ids_agree(void);

/* Whether the calling thread has anything to give up. */
bool credentials_are_privileged(void);

/* Bracket a change of the effective user, so that the new one can record and be reached. */
void credentials_before_user_change(uid_t user);
void credentials_after_user_change(void);

/* On the control thread: as it starts, and after each sleep, before it does anything else. */
void credentials_begin(void);
void credentials_follow(void);
