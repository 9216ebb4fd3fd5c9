#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/process.h"
#include "util/clock.h"
#include "util/compiler.h"

enum { GUARDS_MAX = 256, HIGH_RANGE = 96 };

/* All eventfds and their like share one inode. So each descriptor is also tagged with a signal for
 * O_ASYNC, which has no effect without that flag. */
enum { TAG = SIGSTKFLT };

/* Entries are claimed and read without a lock. One whose number is 0 is free, or being filled. */
static struct guard {
    _Atomic(int *) slot;
    _Atomic int number; /* the descriptor plus one */
    bool tagged;
    dev_t device;
    ino_t inode;
    void (*evict)(void);
} guards[GUARDS_MAX] LARGE;
static _Atomic size_t guards_end;

/* Each side raises its own count before it looks at the other's. */
static _Atomic int holders, changers;
static _Thread_local unsigned hold_depth;

/* Until then, the program may be about to reopen a standard stream that it has closed. */
static _Atomic uint64_t reopening_deadline;
static _Thread_local bool closes_streams;

static struct guard *guard_of(const int *slot)
{
    for (size_t i = 0; i < guards_end; i++)
        if (guards[i].slot == slot)
            return &guards[i];
    return NULL;
}

static void forget(struct guard *guard)
{
    guard->number = 0;
    guard->slot = NULL;
}

static bool enter(int *slot, void (*evict)(void))
{
    struct stat file;
    if (fstat(*slot, &file) != 0)
        return false;
    descriptor_release(slot);
    for (size_t i = 0; i < GUARDS_MAX; i++) {
        int *none = NULL;
        if (!atomic_compare_exchange_strong(&guards[i].slot, &none, slot))
            continue;
        guards[i].device = file.st_dev;
        guards[i].inode = file.st_ino;
        guards[i].tagged = fcntl(*slot, F_SETSIG, TAG) == 0;
        guards[i].evict = evict;
        guards[i].number = *slot + 1;
        for (size_t end = guards_end; end <= i;)
            if (atomic_compare_exchange_weak(&guards_end, &end, i + 1))
                break;
        return true;
    }
    errno = EMFILE;
    return false;
}

/* Just below 1,024: the kernel copies the table up to its highest entry at each fork. */
static int duplicate_high(int fd)
{
    int high = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE - HIGH_RANGE);
    if (high >= 0)
        return high;
    struct rlimit limit = {.rlim_cur = FD_SETSIZE};
    getrlimit(RLIMIT_NOFILE, &limit);
    int top = limit.rlim_cur < FD_SETSIZE ? (int)limit.rlim_cur : FD_SETSIZE;
    int floor = top > 2 * HIGH_RANGE ? top - HIGH_RANGE : top / 2;
    for (; floor > STDERR_FILENO; floor /= 2) {
        int copy = fcntl(fd, F_DUPFD_CLOEXEC, floor);
        if (copy >= 0)
            return copy;
    }
    errno = EMFILE;
    return -1;
}

static void close_quietly(int fd)
{
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
}

bool descriptor_guard(int *slot)
{
    int low = *slot;
    if (low < 0)
        return false;
    descriptor_hold_begin();
    *slot = duplicate_high(low);
    close_quietly(low);
    if (*slot >= 0 && !enter(slot, NULL)) {
        close_quietly(*slot);
        *slot = -1;
    }
    descriptor_hold_end();
    return *slot >= 0;
}

bool descriptor_open(int *slot, int folder, const char *path, int flags, mode_t mode)
{
    descriptor_hold_begin();
    *slot = openat(folder, path, flags | O_CLOEXEC | O_NOCTTY, mode);
    descriptor_guard(slot);
    descriptor_hold_end();
    return *slot >= 0;
}

bool descriptor_memfd(int *slot, const char *name)
{
    descriptor_hold_begin();
    *slot = memfd_create(name, MFD_CLOEXEC);
    descriptor_guard(slot);
    descriptor_hold_end();
    return *slot >= 0;
}

static void evict_nothing(void)
{
}

bool descriptor_pin(int *slot, void (*evict)(void))
{
    return *slot >= 0 && enter(slot, evict ? evict : evict_nothing);
}

static bool is_intact(const struct guard *guard)
{
    int saved_errno = errno;
    struct stat file;
    bool intact = fstat(guard->number - 1, &file) == 0 && file.st_dev == guard->device &&
                  file.st_ino == guard->inode &&
                  (!guard->tagged || fcntl(guard->number - 1, F_GETSIG) == TAG);
    errno = saved_errno;
    return intact;
}

bool descriptor_check(int *slot)
{
    struct guard *guard = guard_of(slot);
    if (guard && is_intact(guard))
        return true;
    if (guard)
        forget(guard);
    *slot = -1;
    return false;
}

void descriptor_release(int *slot)
{
    struct guard *guard = guard_of(slot);
    if (guard)
        forget(guard);
}

void descriptor_close(int *slot)
{
    if (!descriptor_check(slot))
        return;
    descriptor_hold_begin();
    descriptor_release(slot);
    close_quietly(*slot);
    *slot = -1;
    descriptor_hold_end();
}

/* Neither side waits for ever: a close can linger, and a holder can be stopped. */
static bool wait_for_zero(_Atomic int *count, uint64_t deadline)
{
    while (*count > 0)
        if (!sleep_briefly(deadline))
            return false;
    return true;
}

static void exclude_changers(void)
{
    holders++;
    if (changers > 0)
        wait_for_zero(&changers, clock_read(CLOCK_MONOTONIC) + 20 * MILLISECOND);
}

static bool is_reopening_stream(uint64_t deadline)
{
    if (closes_streams || clock_read(CLOCK_MONOTONIC) >= deadline)
        return false;
    int saved_errno = errno, fd = 0;
    while (fd <= STDERR_FILENO && fcntl(fd, F_GETFD) >= 0)
        fd++;
    errno = saved_errno;
    return fd <= STDERR_FILENO;
}

void descriptor_hold_begin(void)
{
    if (hold_depth++ > 0)
        return;
    exclude_changers();
    for (uint64_t deadline = reopening_deadline; is_reopening_stream(deadline);) {
        holders--;
        sleep_briefly(deadline);
        exclude_changers();
    }
}

void descriptor_expect_reopening(void)
{
    closes_streams = true;
    reopening_deadline = clock_read(CLOCK_MONOTONIC) + 20 * MILLISECOND;
}

void descriptor_hold_end(void)
{
    if (--hold_depth == 0)
        holders--;
}

void descriptor_change_begin(void)
{
    changers++;
    /* A child of vfork or _Fork has a table of its own, and the holders are its parent's threads.
     */
    if (LIKELY(holders == 0) || hold_depth > 0 || !process_is_current())
        return;
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + SECOND;
    for (bool in_time = true; in_time && holders > 0; changers++) {
        changers--;
        in_time = wait_for_zero(&holders, deadline);
    }
}

void descriptor_change_end(void)
{
    changers--;
}

void descriptor_after_fork(void)
{
    holders = hold_depth > 0;
    changers = 0;
}

static struct guard *lowest_guard(unsigned from)
{
    struct guard *lowest = NULL;
    for (size_t i = 0; i < guards_end; i++) {
        unsigned number = guards[i].number;
        if (number > from && (!lowest || number < (unsigned)lowest->number))
            lowest = &guards[i];
    }
    return lowest;
}

int descriptor_next_guarded(unsigned from)
{
    for (struct guard *guard; (guard = lowest_guard(from));) {
        int fd = guard->number - 1;
        if (fd >= (int)from && is_intact(guard))
            return fd;
        if (fd >= (int)from)
            from = fd + 1;
    }
    return -1;
}

bool descriptor_is_guarded(int fd)
{
    for (size_t i = 0; fd >= 0 && i < guards_end; i++)
        if (guards[i].number - 1 == fd && is_intact(&guards[i]))
            return true;
    return false;
}

void descriptor_vacate(int fd)
{
    for (size_t i = 0; i < guards_end; i++) {
        struct guard *guard = &guards[i];
        if (guard->number - 1 != fd)
            continue;
        int *slot = guard->slot;
        if (guard->evict)
            guard->evict();
        if (guard->slot != slot || guard->number - 1 != fd || !descriptor_check(slot))
            continue;
        *slot = guard->evict ? -1 : duplicate_high(fd);
        guard->number = *slot + 1;
        if (*slot < 0)
            forget(guard);
        close_quietly(fd);
    }
}
