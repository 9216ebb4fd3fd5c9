/* The folder that valgrind writes to. Its path is fixed at launch, and valgrind ends the program if
 * it can't write there.
 *
 * For root, "profctl run" gives a path that leads through an inherited descriptor. When the process
 * becomes another user, the descriptor is pointed at a subfolder that only this user can write to,
 * and back again if it returns to root. So no folder is open to two users, and root never writes
 * where a link could await it.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/failure.h"

struct dump_dir {
    int folder;
    const char *prefix; /* of this process's files */
    char path[PATH_MAX];
};

/* Takes valgrind_options.out_file, which must outlive the process. */
void dump_dir_load(const char *pattern);

/* Fails if valgrind could not make a file there now. */
bool dump_dir_open(struct dump_dir *dump_dir, struct failure *failure);
void dump_dir_close(struct dump_dir *dump_dir);

/* Valgrind doesn't notice a full disk, and forgets the costs all the same. */
bool dump_dir_has_room(const struct dump_dir *dump_dir, uint64_t bytes, struct failure *failure);

/* Restores the descriptor if it was closed, or with `at_exit` even if the program has taken it. */
void dump_dir_repair(bool at_exit);

void dump_dir_before_user_change(uid_t user);
void dump_dir_after_user_change(void);
