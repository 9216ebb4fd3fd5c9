/* The recording's folder and its index. Call all of this under the command lock.
 *
 * The folder is made on first use, and then reached by a descriptor, so that chdir, chroot and a
 * drop of root don't lose it. A process that is no longer root writes to a subfolder of its user's.
 */
#pragma once

#include <sys/types.h>

#include "util/failure.h"
#include "util/text.h"

/* Names the folder: by a path, which is made absolute now, or by default if that is NULL. */
void recording_choose(const char *path);
const char *recording_path(void);

/* Whether this or another process has made the folder. */
bool recording_exists(void);
bool recording_is_open(void);

/* The folder to write in, made if need be, or -1. Valid until the command ends. */
int recording_open(struct failure *failure);

/* The folder that the last call of that returned, if it is still open; else -1. */
int recording_folder(void);

/* Creates or empties a file in the open folder, as a guarded descriptor. */
bool recording_create(int *slot, const char *name);

/* Adds the absolute path of a file in the open folder to a JSON array. */
void recording_list_file(struct text *json, const char *name);

/* Begins a line about this process. Add its other members, then append it, which frees it. */
void recording_begin_line(struct text *line, const char *type);
bool recording_append(struct text *line, struct failure *failure);

/* The same, but it goes out in one write with the next line that is appended. */
void recording_defer(struct text *line);

/* Opens the folder, and sees to it that its index has this process's own line. */
bool recording_announce(struct failure *failure);

/* Has that line written again with the next one, since it has changed. */
void recording_announce_again(void);

/* Appends a whole line without the lock, and changes no memory: for a child of vfork. */
void recording_append_from_child(const char *line, size_t length);

/* For a process that is about to lose its way to the folder: makes it, and holds on to it. */
void recording_hold(void);

/* The same, and makes the subfolder, while the process is still root. */
void recording_hold_for(uid_t user);

/* Makes only the subfolder, for another process. */
void recording_make_user_folder(uid_t user);

/* The open folder, if this user can't reach it by its path; else -1. */
int recording_unreachable(void);

/* Holds whichever folder another path leads to. */
bool recording_hold_at(const char *other_path, struct failure *failure);

/* Holds the folder that another path leads to, if it has this inode number. */
bool recording_adopt(const char *other_path, ino_t inode);

void recording_close(void);

/* Fills in the failure from errno, with the next step. */
bool recording_fail(struct failure *failure, int error);
