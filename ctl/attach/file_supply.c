#include "attach/file_supply.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/copy.h"
#include "late.h"
#include "target/agent_path.h"
#include "target/container.h"

#define REMOTE(supply, member) ((supply)->buffer + offsetof(struct supply_buffer, member))

static int sealed_copy(const char *path, const char *name)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    int copy = file < 0 ? -1 : memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool copied = copy >= 0 && copy_contents(file, copy) && lseek(copy, 0, SEEK_SET) == 0 &&
                  fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0;
    if (!copied)
        fail("cannot copy %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    if (!copied && copy >= 0)
        close(copy);
    return copied ? copy : -1;
}

/* A new descriptor, or -1 if the path is none of those that are supplied. */
static int file_for(const struct file_supply *supply, const char *path)
{
    if (strcmp(path, LATE_RECORDING) == 0)
        return fcntl(supply->folder, F_DUPFD_CLOEXEC, 0);
    return strcmp(path, LATE_AGENT) == 0 ? sealed_copy(supply->agent, AGENT_FILE) : -1;
}

static long remote_syscall(const struct file_supply *supply, struct tracee *thread, long number,
                           uint64_t first, uint64_t second, uint64_t third)
{
    const uint64_t arguments[CALL_ARGUMENTS_MAX] = {number, first, second, third};
    uint64_t result;
    return tracee_call(thread, supply->syscall, arguments, arch_sp(&thread->registers), &result)
               ? -1
               : (long)result;
}

static bool send_descriptor(pid_t tid, struct supply_buffer buffer, int fd)
{
    struct msghdr message = {.msg_name = &buffer.address,
                             .msg_namelen = sizeof(buffer.address),
                             .msg_iov = &(struct iovec){buffer.secret, sizeof(buffer.secret)},
                             .msg_iovlen = 1,
                             .msg_control = buffer.control,
                             .msg_controllen = sizeof(buffer.control)};
    struct cmsghdr header = {CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(buffer.control, &header, sizeof(header));
    memcpy(buffer.control + CMSG_LEN(0), &fd, sizeof(fd));
    int sender = container_socket(tid, SOCK_DGRAM);
    bool sent = sender >= 0 && sendmsg(sender, &message, MSG_DONTWAIT) >= 0;
    if (!sent)
        fail("cannot send a file into the container: %s", strerror(errno));
    if (sender >= 0)
        close(sender);
    return sent;
}

/* Anyone in the network namespace can send to the address, so the message carries a secret.
 * Returns the descriptor's number in the process, or -1. */
static int receive_in_thread(const struct file_supply *supply, struct tracee *thread, long receiver,
                             int fd)
{
    /* NOLINTBEGIN(performance-no-int-to-ptr): addresses in the other process */
    struct supply_buffer sent = {.address.sun_family = AF_UNIX,
                                 .message = {.msg_iov = (void *)REMOTE(supply, payload),
                                             .msg_iovlen = 1,
                                             .msg_control = (void *)REMOTE(supply, control),
                                             .msg_controllen = CMSG_LEN(sizeof(int))},
                                 .payload = {(void *)REMOTE(supply, secret), sizeof(sent.secret)}};
    /* NOLINTEND(performance-no-int-to-ptr) */
    struct supply_buffer got;
    uint64_t name;
    if (getrandom(&name, sizeof(name), 0) < 0)
        return -1;
    snprintf(sent.address.sun_path + 1, sizeof(sent.address.sun_path) - 1, "%" PRIx64, name);
    if (!memory_write(thread->memory, supply->buffer, &sent, sizeof(sent)) ||
        remote_syscall(supply, thread, SYS_bind, receiver, REMOTE(supply, address),
                       sizeof(sent.address)) != 0 ||
        getrandom(sent.secret, sizeof(sent.secret), 0) < 0 ||
        !send_descriptor(thread->tid, sent, fd) ||
        remote_syscall(supply, thread, SYS_recvmsg, receiver, REMOTE(supply, message),
                       MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0 ||
        !memory_read(thread->memory, supply->buffer, &got, sizeof(got)) ||
        got.message.msg_controllen < CMSG_LEN(sizeof(int)))
        return -1;
    int received;
    memcpy(&received, got.control + CMSG_LEN(0), sizeof(received));
    if (memcmp(got.secret, sent.secret, sizeof(sent.secret)) == 0)
        return received;
    remote_syscall(supply, thread, SYS_close, received, 0, 0);
    return -1;
}

static void answer_failed_open(const struct file_supply *supply, struct tracee *thread)
{
    char path[PATH_MAX] = "";
    if (pread(thread->memory, path, sizeof(path) - 1, (off_t)thread->syscall.arguments[1]) <= 0)
        return;
    int fd = file_for(supply, path);
    if (fd < 0)
        return;
    long receiver =
        tracee_leave_syscall(thread)
            ? remote_syscall(supply, thread, SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)
            : -1;
    if (receiver >= 0) {
        int received = receive_in_thread(supply, thread, receiver, fd);
        remote_syscall(supply, thread, SYS_close, receiver, 0, 0);
        if (received >= 0)
            arch_set_result(&thread->registers, received);
    }
    tracee_restore(thread);
    close(fd);
}

void file_supply_run(const struct file_supply *supply, struct tracee *thread, double deadline)
{
    uint64_t done = 0;
    while (!done) {
        if (!tracee_run_syscall(thread, deadline))
            return;
        if (thread->syscall.number == SYS_openat && (long)arch_result(&thread->registers) < 0)
            answer_failed_open(supply, thread);
        memory_read(thread->memory, supply->done, &done, sizeof(done));
    }
    tracee_release(thread);
}
