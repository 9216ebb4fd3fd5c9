/* A program that has to have one thread, such as Chromium's zygote, checks that by the link count
 * of /proc/self/task. It gets the count without the control thread. That thread follows every drop
 * of a privilege and leaves before a seccomp filter, which is what such a check is for. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/glibc.h"
#include "os/next.h"
#include "os/process.h"
#include "os/threads.h"

enum { TASK_PATH_MAX = 48 };

static bool lists_control_thread(int folder, const char *path)
{
    size_t length = strnlen(path, TASK_PATH_MAX);
    length -= length > 0 && path[length - 1] == '/';
    if (length < strlen("task") ||
        strncmp(path + length - strlen("task"), "task", strlen("task")) != 0)
        return false;
    /* In a new PID namespace with the old /proc, the thread is listed under another id. */
    if (strncmp(path, "self/task", length) == 0 || strncmp(path, "/proc/self/task", length) == 0)
        return threads_agent_id() && process_is_current();
    char own[TASK_PATH_MAX + 24];
    snprintf(own, sizeof(own), "%.*s/%d/status", (int)length, path, threads_agent_id());
    int saved_errno = errno;
    bool listed = faccessat(folder, own, F_OK, 0) == 0;
    errno = saved_errno;
    return listed;
}

static int correct(int result, int folder, const char *path, struct stat *file)
{
    /* Only the files of /proc and its like are folders of size 0. */
    if (result == 0 && UNLIKELY(S_ISDIR(file->st_mode) && file->st_size == 0) &&
        lists_control_thread(folder, path))
        file->st_nlink--;
    return result;
}

EXPORT int fstatat(int folder, const char *path, struct stat *file, int flags)
{
    return correct(NEXT(fstatat)(folder, path, file, flags), folder, path, file);
}

EXPORT int fstatat64(int folder, const char *path, struct stat64 *file, int flags)
{
    return correct(NEXT(fstatat64)(folder, path, file, flags), folder, path, (struct stat *)file);
}

/* What fstatat calls in a program that was built before glibc 2.33. */
EXPORT int __fxstatat(int version, int folder, const char *path, struct stat *file, int flags)
{
    return correct(NEXT(__fxstatat)(version, folder, path, file, flags), folder, path, file);
}

EXPORT int __fxstatat64(int version, int folder, const char *path, struct stat64 *file, int flags)
{
    int result = NEXT(__fxstatat64)(version, folder, path, file, flags);
    return correct(result, folder, path, (struct stat *)file);
}
