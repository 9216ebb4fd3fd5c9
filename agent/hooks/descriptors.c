/* Keeps the agent's descriptors alive through the program's own closing and replacing. To the
 * program they look like numbers that aren't open. */
#include "hooks/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/agent_thread.h"
#include "control/command_lock.h"
#include "control/lifecycle.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "os/modules.h"
#include "os/next.h"
#include "util/self.h"

static bool refuse_as_closed(int fd)
{
    if (LIKELY(!descriptor_is_guarded(fd)))
        return false;
    errno = EBADF;
    return true;
}

static void begin_closing(unsigned lowest)
{
    descriptor_change_begin();
    if (lowest <= STDERR_FILENO && agent_is_active())
        descriptor_expect_reopening();
}

EXPORT int close(int fd)
{
    /* A cancellation point, but a thread must not end in mid-change. */
    int cancel_state;
    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    begin_closing(fd);
    int result = refuse_as_closed(fd) ? -1 : NEXT(close)(fd);
    descriptor_change_end();
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

long close_by_syscall(int fd)
{
    begin_closing(fd);
    long result = refuse_as_closed(fd) ? -1 : NEXT(syscall)(SYS_close, fd);
    descriptor_change_end();
    return result;
}

static int close_between_guarded(unsigned first, unsigned last, int flags)
{
    if (first > last)
        return NEXT(close_range)(first, last, flags);
    for (int kept; (kept = descriptor_next_guarded(first)) >= 0 && (unsigned)kept <= last;) {
        if ((unsigned)kept > first && NEXT(close_range)(first, kept - 1, flags) != 0)
            return -1;
        first = kept + 1;
    }
    return first > last ? 0 : NEXT(close_range)(first, last, flags);
}

int close_around_guarded(unsigned first, unsigned last, int flags)
{
    /* Left behind with the old table, the control thread would keep the program's files open. */
    bool parked = (flags & CLOSE_RANGE_UNSHARE) && agent_is_active() && agent_thread_park();
    begin_closing(first);
    int result = close_between_guarded(first, last, flags);
    descriptor_change_end();
    if (parked)
        agent_thread_unpark();
    return result;
}

EXPORT int close_range(unsigned first, unsigned last, int flags)
{
    return close_around_guarded(first, last, flags);
}

/* Not by close_range alone: where the kernel lacks that, the real closefrom has another way. */
EXPORT void closefrom(int first)
{
    first = first < 0 ? 0 : first;
    begin_closing(first);
    int saved_errno = errno;
    for (int kept; (kept = descriptor_next_guarded(first)) >= 0; first = kept + 1)
        if (kept > first && NEXT(close_range)(first, kept - 1, 0) != 0)
            while (first < kept)
                syscall(SYS_close, first++);
    errno = saved_errno;
    NEXT(closefrom)(first);
    descriptor_change_end();
}

static bool make_way_for(int fd)
{
    struct saved_state saved;
    /* A child of vfork has a table of its own, and shares the slots with its parent. */
    if (!agent_is_active() || !agent_thread_park())
        return false;
    bool entered = command_lock_enter(&saved);
    if (entered) {
        descriptor_vacate(fd);
        command_lock_leave(&saved);
    }
    agent_thread_unpark();
    return entered;
}

/* Begins a change at a moment when the number is not the agent's, which may take it again. */
static void begin_replacing(int fd)
{
    descriptor_change_begin();
    for (bool movable = true; movable && descriptor_is_guarded(fd); descriptor_change_begin()) {
        descriptor_change_end();
        movable = make_way_for(fd);
    }
}

EXPORT int dup2(int from, int to)
{
    begin_replacing(to);
    int result = NEXT(dup2)(from, to);
    descriptor_change_end();
    return result;
}

int replace_descriptor(int from, int to, int flags)
{
    begin_replacing(to);
    int result = NEXT(dup3)(from, to, flags);
    descriptor_change_end();
    return result;
}

EXPORT int dup3(int from, int to, int flags)
{
    return replace_descriptor(from, to, flags);
}

/* The two calls by which programs find out which numbers are open. */
static bool hides(int fd)
{
    return !self_busy() && refuse_as_closed(fd);
}

EXPORT int fstat(int fd, struct stat *file)
{
    return hides(fd) ? -1 : NEXT(fstat)(fd, file);
}

EXPORT int fstat64(int fd, struct stat64 *file)
{
    return hides(fd) ? -1 : NEXT(fstat64)(fd, file);
}

/* What fstat calls in a program that was built before glibc 2.33. */
EXPORT int __fxstat(int version, int fd, struct stat *file)
{
    return hides(fd) ? -1 : NEXT(__fxstat)(version, fd, file);
}

EXPORT int __fxstat64(int version, int fd, struct stat64 *file)
{
    return hides(fd) ? -1 : NEXT(__fxstat64)(version, fd, file);
}

EXPORT int fcntl(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return hides(fd) ? -1 : NEXT(fcntl)(fd, command, argument);
}

EXPORT int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));

static bool is_libunwind(void *address)
{
    const struct module *module = modules_locate((uintptr_t)address);
    return module && strncmp(basename(module->path), "libunwind", strlen("libunwind")) == 0;
}

/* libunwind tests addresses by writing them to a pipe, whose numbers it keeps in this very array.
 * If the program closed and reused those, libunwind would eat its input and write to its output. */
EXPORT int pipe2(int ends[2], int flags)
{
    if (LIKELY(!self_busy()) || !is_libunwind(__builtin_return_address(0)))
        return NEXT(pipe2)(ends, flags);
    descriptor_hold_begin();
    int result = NEXT(pipe2)(ends, flags);
    if (result == 0) {
        descriptor_guard(&ends[0]);
        descriptor_guard(&ends[1]);
    }
    descriptor_hold_end();
    return result;
}
