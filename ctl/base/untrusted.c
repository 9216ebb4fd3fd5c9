#include "base/untrusted.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { NOT_REGULAR = ENXIO }; /* as open() says of a socket */

static void close_keeping_errno(int descriptor)
{
    int error = errno;
    close(descriptor);
    errno = error;
}

bool is_plain_relative_path(const char *path)
{
    for (const char *at = path; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            return false;
    for (size_t length;; path += length + 1) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            return false;
        if (!path[length])
            return true;
    }
}

static int keep_if_regular(int descriptor)
{
    struct stat status;
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)))
        return descriptor;
    close(descriptor);
    errno = NOT_REGULAR;
    return -1;
}

/* Opening a device can have effects of its own, so the kind of file is checked before and after. */
static int open_at(int folder, const char *name, int flags)
{
    struct stat status;
    if (fstatat(folder, name, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) == 0 &&
        !S_ISREG(status.st_mode) && !(S_ISDIR(status.st_mode) && flags & O_DIRECTORY)) {
        errno = S_ISLNK(status.st_mode) ? ELOOP : NOT_REGULAR;
        return -1;
    }
    int descriptor = openat(folder, name, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    return flags & O_DIRECTORY ? descriptor : keep_if_regular(descriptor);
}

int open_beneath(const char *folder, const char *relative, int flags)
{
    errno = EINVAL;
    int at = is_plain_relative_path(relative) ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    AUTO_FREE char *copy = xstrdup(relative);
    for (char *rest = copy; rest && at >= 0;) {
        const char *name = strsep(&rest, "/");
        int next = open_at(at, name, (rest ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW);
        close_keeping_errno(at);
        at = next;
    }
    return at;
}

const char *open_beneath_error(int error)
{
    return error == ELOOP         ? "a symbolic link in a recording is not followed"
           : error == NOT_REGULAR ? "it is not a regular file"
                                  : strerror(error);
}

int open_regular(const char *path)
{
    return open_at(AT_FDCWD, path, O_RDONLY);
}

void act_as_owner_of(const char *folder)
{
    struct stat status;
    if (geteuid() == 0 && stat(folder, &status) == 0) {
        setfsgid(status.st_gid);
        setfsuid(status.st_uid);
    }
}

void act_as_self(void)
{
    setfsuid(geteuid());
    setfsgid(getegid());
}
