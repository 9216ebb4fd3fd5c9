#include "profilers/callgrind/dump_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "output/note.h"
#include "profilers/callgrind/valgrind_options.h"
#include "util/compiler.h"

#define DESCRIPTORS "/proc/thread-self/fd/"

static const char *out_file;

/* The descriptor in valgrind's path, or -1; its slot, which is -1 once it is lost; and its folder.
 */
static int number = -1, pinned = -1;
static char pinned_path[PATH_MAX] LARGE;

static void pin(void)
{
    char link[sizeof(DESCRIPTORS) + 12];
    snprintf(link, sizeof(link), DESCRIPTORS "%d", number);
    ssize_t length = readlink(link, pinned_path, sizeof(pinned_path) - 1);
    pinned_path[length > 0 ? length : 0] = '\0';
    pinned = number;
    descriptor_pin(&pinned, NULL);
}

void dump_dir_load(const char *pattern)
{
    out_file = pattern;
    if (strncmp(pattern, DESCRIPTORS, strlen(DESCRIPTORS)) != 0)
        return;
    number = (int)strtol(pattern + strlen(DESCRIPTORS), NULL, 10);
    pin();
}

/* Takes over the guarded descriptor in the slot. */
static void point_at(int *folder)
{
    descriptor_release(&pinned);
    dup3(*folder, number, 0);
    descriptor_close(folder);
    pin();
}

static bool open_folder(int *slot, int parent, const char *name)
{
    return descriptor_open(slot, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

void dump_dir_repair(bool at_exit)
{
    int folder;
    if (number >= 0 && !descriptor_check(&pinned) && (at_exit || fcntl(number, F_GETFD) < 0) &&
        open_folder(&folder, AT_FDCWD, pinned_path))
        point_at(&folder);
}

void dump_dir_before_user_change(uid_t user)
{
    dump_dir_repair(false);
    if (pinned < 0 || geteuid() != 0)
        return;
    char name[sizeof(RECORDING_USER_PREFIX) + 12];
    snprintf(name, sizeof(name), RECORDING_USER_PREFIX "%u", user);
    int folder = -1;
    if ((mkdirat(pinned, name, 0700) == 0 || errno == EEXIST) &&
        open_folder(&folder, pinned, name) && fchown(folder, user, (gid_t)-1) == 0 &&
        fchmod(folder, 0700) == 0) {
        point_at(&folder);
        return;
    }
    note("callgrind: cannot make a folder for user %u: %s", user, error_text(errno));
    descriptor_close(&folder);
}

void dump_dir_after_user_change(void)
{
    struct stat status;
    int parent;
    if (number >= 0 && descriptor_check(&pinned) && geteuid() == 0 && fstat(pinned, &status) == 0 &&
        status.st_uid != 0 && open_folder(&parent, pinned, ".."))
        point_at(&parent);
}

/* Only a real try covers rights, a read-only mount, and a lack of inodes or descriptors. */
static bool can_create(const struct dump_dir *dump_dir)
{
    char name[32];
    int file;
    snprintf(name, sizeof(name), ".profctl-probe.%d", getpid());
    unlinkat(dump_dir->folder, name, 0);
    if (!descriptor_open(&file, dump_dir->folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600))
        return false;
    descriptor_close(&file);
    unlinkat(dump_dir->folder, name, 0);
    return true;
}

bool dump_dir_open(struct dump_dir *dump_dir, struct failure *failure)
{
    dump_dir_repair(false);
    dump_dir->folder = -1;
    if (number >= 0 && pinned < 0)
        return fail_with(failure,
                         "valgrind writes through descriptor %d, which the program has "
                         "taken; launch it as a user other than root",
                         number);
    valgrind_expand(out_file, dump_dir->path);
    char *slash = strrchr(dump_dir->path, '/');
    *slash = '\0';
    dump_dir->prefix = slash + 1;
    const char *path = slash == dump_dir->path ? "/" : dump_dir->path;
    if (descriptor_open(&dump_dir->folder, AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0) &&
        can_create(dump_dir))
        return true;
    fail_with(failure, "valgrind can't write to %.300s: %s; let user %u write there, and try again",
              number >= 0 ? pinned_path : path, error_text(errno), geteuid());
    dump_dir_close(dump_dir);
    return false;
}

void dump_dir_close(struct dump_dir *dump_dir)
{
    descriptor_close(&dump_dir->folder);
}

bool dump_dir_has_room(const struct dump_dir *dump_dir, uint64_t bytes, struct failure *failure)
{
    struct statvfs disk;
    if (fstatvfs(dump_dir->folder, &disk) != 0 || disk.f_blocks == 0 ||
        (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize >= bytes)
        return true;
    return fail_with(failure,
                     "%s for valgrind's dump in %.300s; the costs are kept, so make %" PRIu64
                     " KiB free and try again",
                     error_text(ENOSPC), number >= 0 ? pinned_path : dump_dir->path, bytes >> 10);
}
