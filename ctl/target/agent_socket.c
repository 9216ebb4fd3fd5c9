#include "target/agent_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "target/container.h"
#include "target/process.h"

/* The system call, unlike setresuid(), changes this thread alone. */
static int connect_as(uid_t user, int fd, const struct sockaddr_un *address, socklen_t size)
{
    bool switched = user != geteuid() && syscall(SYS_setresuid, -1, user, -1) == 0;
    if (switched)
        setfsuid(0);
    int error = connect(fd, address, size) == 0 ? 0 : errno;
    if (switched)
        syscall(SYS_setresuid, -1, 0, -1);
    return error;
}

static int connect_to_name(uid_t user, int fd, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof(address.sun_path) - 1);
    memcpy(address.sun_path + 1, name, length);
    return connect_as(user, fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* By descriptor, for two reasons: the path may be too long for a socket's address, and another
 * user's folder could hold a link to any socket at all. */
static int connect_to_path(uid_t user, int fd, const char *path)
{
    int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return errno;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    int error = connect_as(user, fd, &address, sizeof(address));
    close(file);
    return error;
}

/* Fails unless the listener is visible here, and is `expected` if that isn't 0. */
static int open_connection(const char *address, pid_t member, uid_t user, pid_t expected,
                           struct ucred *peer)
{
    bool is_abstract = address[0] == '@';
    int fd = container_socket(is_abstract ? member : 0, SOCK_STREAM | SOCK_NONBLOCK);
    if (fd < 0)
        return -1;
    int error =
        is_abstract ? connect_to_name(user, fd, address + 1) : connect_to_path(user, fd, address);
    if (!error && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0 &&
        peer->pid > 0 && (!expected || peer->pid == expected))
        return fd;
    close(fd);
    errno = error ? error : ECONNREFUSED;
    return -1;
}

/* An agent answers its own user and root. In another user namespace the host's root is neither, so
 * it connects as that namespace's root, or if there is none, as the process's user. */
static uid_t user_to_connect_as(pid_t pid)
{
    if (geteuid() != 0)
        return geteuid();
    uid_t root = container_user(pid, 0);
    return root != NO_USER ? root : process_owner(pid).user;
}

int agent_connect(const struct agent *agent)
{
    return open_connection(agent->socket, agent->pid, user_to_connect_as(agent->pid), agent->pid,
                           &(struct ucred){0});
}

bool agent_socket_probe(const char *address, pid_t member, struct ucred *peer)
{
    int fd = open_connection(address, member, geteuid(), 0, peer);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}
