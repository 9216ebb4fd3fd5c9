/* Giving files to a process that can't see the host's.
 *
 * The tracer follows the system calls of the stub's thread while that loads and starts the agent.
 * When the thread fails to open the agent or the recording, the tracer sends
 * it a descriptor, and makes that the call's result. So the container needs no /proc and no
 * writable folder, and nothing is mounted or left in it.
 *
 * The agent goes as a sealed copy in memory: through a descriptor of the file itself, the
 * container's root could write to it.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "attach/tracee.h"

/* What the thread needs in its own memory to receive a descriptor. */
struct supply_buffer {
    struct sockaddr_un address;
    struct msghdr message;
    struct iovec payload;
    uint64_t secret[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

struct file_supply {
    const char *agent; /* on the host */
    int folder;        /* what LATE_RECORDING opens */
    /* Addresses in the process. */
    uint64_t syscall; /* libc's function */
    uint64_t buffer;  /* a struct supply_buffer */
    uint64_t done;    /* a word that the stub sets at its end */
};

/* Takes a thread from tracee_take_new_thread(), and releases it once the stub is done. Gives up at
 * the deadline, a time of monotonic_seconds(). */
void file_supply_run(const struct file_supply *supply, struct tracee *thread, double deadline);
