#include "base/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

/* From openat2(2), which older kernel headers lack. The number is the same on every processor. */
enum { NR_OPENAT2 = 437, IN_ROOT = 0x10 };

int open_in_root(const char *root, const char *path, int flags)
{
    int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct {
        uint64_t flags, mode, resolve;
    } how = {(unsigned)flags | O_CLOEXEC, 0, IN_ROOT};
    int fd = (int)syscall(NR_OPENAT2, folder, path, &how, sizeof(how)), error = errno;
    close(folder);
    errno = error;
    return fd;
}
