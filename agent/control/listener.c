#include "control/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "control/credentials.h"
#include "control/socket_dir.h"
#include "late.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "os/proc.h"
#include "os/process.h"
#include "output/note.h"
#include "protocol.h"

static int listener = -1;
static struct text path; /* empty while closed */
static bool is_abstract; /* then `path` is only a name */
static bool no_unmapped_peers;

/* Containers that share the folder may each have a process with the same pid. */
static bool is_anothers(const struct sockaddr_un *address)
{
    struct ucred peer;
    descriptor_hold_begin();
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool taken =
        connect(probe, address, sizeof(*address)) == 0 &&
        getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
        peer.pid != getpid();
    if (probe >= 0)
        close(probe);
    descriptor_hold_end();
    errno = EADDRINUSE;
    return taken;
}

static bool bind_to_name(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(path.data, sizeof(address.sun_path) - 1);
    memcpy(address.sun_path + 1, path.data, length);
    return bind(listener, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0;
}

static bool bind_to_path(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *slash = strrchr(path.data, '/');
    int folder = -1;
    if (path.length < sizeof(address.sun_path)) {
        memcpy(address.sun_path, path.data, path.length);
    } else {
        *slash = '\0';
        descriptor_open(&folder, AT_FDCWD, path.data, O_PATH | O_DIRECTORY, 0);
        *slash = '/';
        snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s", folder, slash);
    }
    /* What is there was left by a dead process, or by this one before an exec. */
    const struct sockaddr *name = (const struct sockaddr *)&address;
    bool bound = bind(listener, name, sizeof(address)) == 0 ||
                 (errno == EADDRINUSE && !is_anothers(&address) && unlink(path.data) == 0 &&
                  bind(listener, name, sizeof(address)) == 0);
    descriptor_close(&folder);
    return bound;
}

/* Takes PID.sock, or else the longer name that the process has in the recording. */
static bool bind_to_free_path(void)
{
    if (bind_to_path())
        return true;
    if (errno != EADDRINUSE)
        return false;
    path.length = strrchr(path.data, '/') - path.data;
    text_format(&path, "/%s" RUNTIME_SOCKET_SUFFIX, process_self()->id);
    return !path.failed && bind_to_path();
}

bool listener_open(struct failure *failure)
{
    is_abstract =
        !socket_dir_path(&path, process_self()->visible_pid, RUNTIME_SOCKET_SUFFIX, failure);
    if (is_abstract && socket_dir_is_absent())
        socket_dir_abstract_name(&path, process_self()->id);
    if (!path.data || path.failed)
        return false;
    descriptor_hold_begin();
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    descriptor_guard(&listener);
    descriptor_hold_end();
    if (listener >= 0 && (is_abstract ? bind_to_name() : bind_to_free_path()) &&
        listen(listener, SOMAXCONN) == 0 &&
        (is_abstract || chmod(path.data, S_IRUSR | S_IWUSR) == 0))
        return true;
    fail_with(failure, "cannot listen on %.300s: %s", path.data, error_text(errno));
    listener_close(false);
    return false;
}

void listener_close(bool remove)
{
    if (remove && path.data && !is_abstract)
        unlink(path.data);
    descriptor_close(&listener);
    text_free(&path);
}

int listener_descriptor(void)
{
    struct failure failure;
    if (path.data && !descriptor_check(&listener)) {
        text_free(&path);
        if (!listener_open(&failure))
            note("%s", failure.message);
    }
    return listener;
}

int listener_last_descriptor(void)
{
    return listener;
}

bool listener_accept(int *slot)
{
    descriptor_hold_begin();
    *slot = accept4(listener_descriptor(), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    descriptor_guard(slot);
    descriptor_hold_end();
    return *slot >= 0;
}

void listener_rule_out_unmapped_peers(bool ruled_out)
{
    no_unmapped_peers = ruled_out;
}

/* An abstract address has no mode to keep other users out. */
static bool may_be_unmapped(uid_t peer)
{
    char map[PROC_LINE_MAX];
    if (peer != OVERFLOW_UID || !is_abstract || no_unmapped_peers)
        return false;
    bool maps_everyone =
        proc_read_line("/proc/self/uid_map", NULL, map) && strstr(map, " 4294967295");
    return !maps_everyone;
}

bool listener_trusts(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 ||
            (peer.uid == geteuid() && credentials_ids_agree() && !may_be_unmapped(peer.uid)));
}
