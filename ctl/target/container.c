#include "target/container.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "target/process.h"

/* From open_tree(2), which older kernel headers lack. The number is the same on every processor. */
enum { NR_OPEN_TREE = 428, TREE_CLONE = 1 };

ino_t namespace_of(pid_t pid, const char *kind)
{
    AUTO_FREE char *path = xformat("/proc/%d/ns/%s", pid, kind);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool namespace_is_ours(pid_t pid, const char *kind)
{
    ino_t theirs = namespace_of(pid, kind);
    return theirs == 0 || theirs == namespace_of(getpid(), kind);
}

bool is_in_container(pid_t pid)
{
    AUTO_FREE char *root = xformat("/proc/%d/root", pid);
    struct stat ours, theirs;
    return !namespace_is_ours(pid, "mnt") || !namespace_is_ours(pid, "pid") ||
           (stat("/", &ours) == 0 && stat(root, &theirs) == 0 &&
            (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino));
}

uid_t container_user(pid_t pid, uid_t inside)
{
    if (namespace_is_ours(pid, "user"))
        return inside;
    AUTO_CLOSE FILE *map = process_open(pid, "uid_map");
    uid_t theirs, ours, count;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
    while (map && fscanf(map, "%u %u %u", &theirs, &ours, &count) == 3)
        if (inside >= theirs && inside - theirs < count)
            return ours + (inside - theirs);
    return NO_USER;
}

/* A process can't return from a user namespace, so `make` runs in a child. The child shares the
 * descriptor table, and sends no SIGCHLD, which keeps it out of the client's other waits. */
static int make_in_child(int (*make)(int fd, int argument), int fd, int argument)
{
    int result = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    pid_t child = result < 0 ? -1 : (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (child == 0) {
        int made = make(fd, argument);
        int error = made < 0 || dup3(made, result, O_CLOEXEC) < 0 ? errno : 0;
        close(made);
        syscall(SYS_exit_group, error);
    }
    int status = 0;
    bool ran = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child;
    if (ran && status == 0)
        return result;
    int error = !ran ? errno : WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
    close(result);
    errno = error;
    return -1;
}

/* A user without privileges has them all inside a user namespace that they made. */
static int socket_in_network(int network, int type)
{
    if (setns(network, CLONE_NEWNET) != 0) {
        int owner = ioctl(network, NS_GET_USERNS);
        bool entered = setns(owner, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0;
        close(owner);
        errno = EPERM;
        if (!entered)
            return -1;
    }
    return socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
}

int container_socket(pid_t pid, int type)
{
    if (!pid || namespace_is_ours(pid, "net"))
        return socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    AUTO_FREE char *path = xformat("/proc/%d/ns/net", pid);
    int network = open(path, O_RDONLY | O_CLOEXEC);
    if (network < 0)
        return -1;
    int fd = make_in_child(socket_in_network, network, type), error = errno;
    close(network);
    errno = error;
    return fd;
}

/* Makes a bind mount that is attached nowhere. Without privileges, that takes new namespaces, into
 * which the current folder is carried and a descriptor is not. */
static int mount_detached(int folder, int flags)
{
    if (fchdir(folder) != 0)
        return -1;
    int tree = (int)syscall(NR_OPEN_TREE, AT_FDCWD, ".", TREE_CLONE | O_CLOEXEC);
    if (tree < 0 && errno == EPERM && unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0)
        tree = (int)syscall(NR_OPEN_TREE, AT_FDCWD, ".", TREE_CLONE | O_CLOEXEC);
    if (tree < 0)
        return -1;
    /* Once open_tree's own descriptor is closed, nobody can attach the mount. */
    int top = openat(tree, ".", flags);
    close(tree);
    return top;
}

int container_confine_folder(int folder)
{
    return make_in_child(mount_detached, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}
