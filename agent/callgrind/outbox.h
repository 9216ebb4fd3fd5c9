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

#include "base/backend.h"

struct outbox {
    int folder;
    const char *prefix; /* of this process's files */
    char path[PATH_MAX];
};

/* Takes valgrind_options.out_file, which must outlive the process. */
void outbox_load(const char *pattern);

/* Fails if valgrind could not make a file there now. */
bool outbox_open(struct outbox *outbox, struct failure *failure);
void outbox_close(struct outbox *outbox);

/* Valgrind doesn't notice a full disk, and forgets the costs all the same. */
bool outbox_has_room(const struct outbox *outbox, uint64_t bytes, struct failure *failure);

/* Restores the descriptor if it was closed, or with `at_exit` even if the program has taken it. */
void outbox_repair(bool at_exit);

void outbox_before_user_change(uid_t user);
void outbox_after_user_change(void);
