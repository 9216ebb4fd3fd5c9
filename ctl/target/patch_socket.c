#include "target/patch_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "protocol.h"
#include "target/connection.h"

struct patch_socket patch_socket_open(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct patch_socket){-1, -1};
    return (struct patch_socket){ends[0], ends[1]};
}

static void close_end(int *end)
{
    if (*end >= 0)
        close(*end);
    *end = -1;
}

void patch_socket_close(struct patch_socket *socket)
{
    close_end(&socket->ours);
    close_end(&socket->theirs);
}

void patch_socket_export(const struct patch_socket *socket)
{
    struct stat status;
    if (fstat(socket->theirs, &status) == 0 && fcntl(socket->theirs, F_SETFD, 0) == 0)
        setenv(ENV_PATCH_SOCKET, intern_format("%d:%ju", socket->theirs, (uintmax_t)status.st_ino),
               true);
}

int patch_socket_await(struct patch_socket *socket)
{
    char reason[1024] = "";
    struct pollfd answer = {.fd = socket->ours, .events = POLLIN};
    close_end(&socket->theirs);
    if (answer.fd >= 0 && poll(&answer, 1, REPLY_SECONDS * 1000) == 1 &&
        recv(answer.fd, reason, sizeof(reason) - 1, 0) > 0)
        return fail("%s", intern_printable(reason));
    close_end(&socket->ours);
    return 0;
}
