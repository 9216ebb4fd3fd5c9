#include "base/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/memory.h"

bool copy_contents(int from, int to)
{
    off_t offset = 0;
    ssize_t count;
    while ((count = sendfile(to, from, &offset, 1 << 30)) > 0)
        continue;
    return count == 0;
}

int copy_to_new_file(int from, const char *path)
{
    AUTO_FREE char *temporary = xformat("%s.%d.tmp", path, getpid());
    int to = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (to < 0)
        return errno;
    int error = copy_contents(from, to) && rename(temporary, path) == 0 ? 0 : errno;
    close(to);
    if (error)
        unlink(temporary);
    return error;
}
