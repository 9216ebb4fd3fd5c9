#include "profilers/wall/reasons.h"

#include <linux/futex.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "os/threads.h"
#include "util/compiler.h"

/* Besides the reasons themselves: the call's arguments decide. */
enum { BY_DESCRIPTOR = REASON_COUNT, BY_FUTEX, BY_FIRST_COUNT, BY_SECOND_COUNT, BY_GUESS };

/* A call that is not listed has 0. */
static const uint8_t rules[] = {
    [SYS_read] = BY_DESCRIPTOR,
    [SYS_readv] = BY_DESCRIPTOR,
    [SYS_write] = BY_DESCRIPTOR,
    [SYS_writev] = BY_DESCRIPTOR,
    [SYS_preadv2] = BY_DESCRIPTOR,
    [SYS_pwritev2] = BY_DESCRIPTOR,
    [SYS_sendfile] = BY_DESCRIPTOR,
    [SYS_splice] = BY_DESCRIPTOR,
    [SYS_close] = REASON_DISK,
    [SYS_pread64] = REASON_DISK,
    [SYS_preadv] = REASON_DISK,
    [SYS_pwrite64] = REASON_DISK,
    [SYS_pwritev] = REASON_DISK,
    [SYS_copy_file_range] = REASON_DISK,
    [SYS_fsync] = REASON_DISK,
    [SYS_fdatasync] = REASON_DISK,
    [SYS_msync] = REASON_DISK,
    [SYS_sync] = REASON_DISK,
    [SYS_syncfs] = REASON_DISK,
    [SYS_sync_file_range] = REASON_DISK,
    [SYS_fallocate] = REASON_DISK,
    [SYS_ftruncate] = REASON_DISK,
    [SYS_truncate] = REASON_DISK,
    [SYS_openat] = REASON_DISK,
    [SYS_newfstatat] = REASON_DISK,
    [SYS_statx] = REASON_DISK,
    [SYS_getdents64] = REASON_DISK,
    [SYS_mkdirat] = REASON_DISK,
    [SYS_unlinkat] = REASON_DISK,
    [SYS_renameat] = REASON_DISK,
    [SYS_renameat2] = REASON_DISK,
    [SYS_io_getevents] = REASON_DISK,
    [SYS_io_submit] = REASON_DISK,
    [SYS_accept] = REASON_NETWORK,
    [SYS_accept4] = REASON_NETWORK,
    [SYS_connect] = REASON_NETWORK,
    [SYS_recvfrom] = REASON_NETWORK,
    [SYS_recvmsg] = REASON_NETWORK,
    [SYS_recvmmsg] = REASON_NETWORK,
    [SYS_sendto] = REASON_NETWORK,
    [SYS_sendmsg] = REASON_NETWORK,
    [SYS_sendmmsg] = REASON_NETWORK,
    [SYS_mq_timedreceive] = REASON_PIPE,
    [SYS_mq_timedsend] = REASON_PIPE,
    [SYS_msgrcv] = REASON_PIPE,
    [SYS_msgsnd] = REASON_PIPE,
    [SYS_epoll_pwait] = REASON_POLL,
    [SYS_ppoll] = BY_SECOND_COUNT,
    [SYS_pselect6] = BY_FIRST_COUNT,
    [SYS_nanosleep] = REASON_SLEEP,
    [SYS_clock_nanosleep] = REASON_SLEEP,
    [SYS_rt_sigsuspend] = REASON_SLEEP,
    [SYS_rt_sigtimedwait] = REASON_SLEEP,
    [SYS_wait4] = REASON_CHILD,
    [SYS_waitid] = REASON_CHILD,
    [SYS_clone] = REASON_CHILD,
    [SYS_futex] = BY_FUTEX,
    [SYS_restart_syscall] = BY_GUESS,
    [SYS_flock] = REASON_LOCK,
    [SYS_fcntl] = REASON_LOCK,
    [SYS_semop] = REASON_LOCK,
    [SYS_semtimedop] = REASON_LOCK,
    /* Older headers lack these, whose numbers are the same on every processor. */
    [426] = REASON_POLL,  /* io_uring_enter */
    [435] = REASON_CHILD, /* clone3 */
    [441] = REASON_POLL,  /* epoll_pwait2 */
#ifdef SYS_open           /* the older calls, which aarch64 never had */
    [SYS_open] = REASON_DISK,
    [SYS_stat] = REASON_DISK,
    [SYS_lstat] = REASON_DISK,
    [SYS_mkdir] = REASON_DISK,
    [SYS_unlink] = REASON_DISK,
    [SYS_rename] = REASON_DISK,
    [SYS_epoll_wait] = REASON_POLL,
    [SYS_poll] = BY_SECOND_COUNT,
    [SYS_select] = BY_FIRST_COUNT,
    [SYS_pause] = REASON_SLEEP,
    [SYS_vfork] = REASON_CHILD,
#endif
};

static enum wait_reason reason_of_descriptor(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return REASON_OTHER;
    switch (status.st_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
        return REASON_DISK;
    case S_IFSOCK:
        return REASON_NETWORK;
    case S_IFIFO:
        return REASON_PIPE;
    case 0: /* an eventfd, a timerfd or the like */
        return REASON_POLL;
    default:
        return REASON_OTHER;
    }
}

bool is_contended_rwlock(uint32_t state, uint32_t waiting_bit)
{
    enum { HOLDERS = (1 << 30) - 1, READERS_MAX = 1 << 12 };
    uint32_t holders = state & HOLDERS;
    return (state & waiting_bit) && holders && (holders == HOLDERS || holders < READERS_MAX);
}

/* The mutexes of glibc, Rust and most others wait while their word is 2. A condition variable's
 * word is a counter. pthread_join() waits while its word is the thread's id, and a parked thread in
 * Rust while it is all ones. */
enum wait_reason reason_of_futex(int operation, uint32_t expected)
{
    int command = operation & FUTEX_CMD_MASK;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return command == FUTEX_WAIT_REQUEUE_PI ? REASON_CONDITION : REASON_LOCK;
    if ((expected == 2 && !(operation & FUTEX_CLOCK_REALTIME)) ||
        (expected != UINT32_MAX && is_contended_rwlock(expected, RWLOCK_READERS_WAIT)))
        return REASON_LOCK;
    return !(operation & FUTEX_PRIVATE_FLAG) && (pid_t)expected > 2 &&
                   thread_exists((pid_t)expected)
               ? REASON_CHILD
               : REASON_CONDITION;
}

/* After a stop or an attach, the kernel goes on with a sleep, a poll() or a timed futex wait under
 * one number for all. The arguments are still those of the first call. */
static enum wait_reason reason_of_restart(const uintptr_t *arguments)
{
    enum { LOWEST_ADDRESS = 4096 };
    uintptr_t second = arguments[1];
    if (arguments[0] < LOWEST_ADDRESS || !second || second >= LOWEST_ADDRESS)
        return REASON_SLEEP;
    return second == FUTEX_WAIT_PRIVATE || ((int)second & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET
               ? reason_of_futex((int)second, (uint32_t)arguments[2])
               : REASON_POLL;
}

enum wait_reason reason_of_call(const struct system_call *call)
{
    const uintptr_t *arguments = call->arguments;
    unsigned rule = (size_t)call->number < COUNT_OF(rules) ? rules[call->number] : 0;
    switch (rule) {
    case 0:
        return REASON_OTHER;
    case BY_DESCRIPTOR:
        return reason_of_descriptor((int)arguments[0]);
    case BY_FUTEX:
        return reason_of_futex((int)arguments[1], (uint32_t)arguments[2]);
    case BY_GUESS:
        return reason_of_restart(arguments);
    case BY_FIRST_COUNT:
    case BY_SECOND_COUNT:
        return (uint32_t)arguments[rule == BY_SECOND_COUNT] ? REASON_POLL : REASON_SLEEP;
    default:
        return rule;
    }
}
