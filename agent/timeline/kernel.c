#include "timeline/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"

#define TASKS "/proc/self/task"

/* The low bits of a thread's clock ID, as in the kernel's posix-timers_types.h. */
enum { CLOCK_OF_THREAD = 4, CLOCK_ALL_TICKS = 0, CLOCK_USER_TICKS = 1, CLOCK_SCHEDULED = 2 };
enum { LINE_MAX_BYTES = 128, CHUNK = 1024 };

static bool read_clock(clockid_t clock, uint64_t *nanoseconds)
{
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        return false;
    *nanoseconds = (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
    return true;
}

static clockid_t thread_clock(pid_t tid, unsigned which)
{
    return (clockid_t)(~(unsigned)tid << 3 | CLOCK_OF_THREAD | which);
}

bool kernel_running(pid_t tid, uint64_t *nanoseconds)
{
    return read_clock(thread_clock(tid, CLOCK_SCHEDULED), nanoseconds);
}

struct ticks kernel_ticks(pid_t tid)
{
    struct ticks ticks = {0};
    read_clock(thread_clock(tid, CLOCK_USER_TICKS), &ticks.user);
    read_clock(thread_clock(tid, CLOCK_ALL_TICKS), &ticks.all);
    return ticks;
}

/* Always pair it with close_briefly(). */
static int open_briefly(const char *path)
{
    descriptor_hold_begin();
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static void close_briefly(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
    descriptor_hold_end();
}

static bool read_start(int fd, char line[LINE_MAX_BYTES])
{
    long length = syscall(SYS_pread64, fd, line, (long)LINE_MAX_BYTES - 1, 0L);
    line[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool read_line(const char *path, int *slot, char line[LINE_MAX_BYTES])
{
    if (slot && (descriptor_check(slot) || descriptor_open(slot, AT_FDCWD, path, O_RDONLY, 0)))
        return read_start(*slot, line);
    int fd = open_briefly(path);
    bool read = read_start(fd, line);
    close_briefly(fd);
    return read;
}

static bool read_thread_line(pid_t tid, const char *file, int *slot, char line[LINE_MAX_BYTES])
{
    if (slot && descriptor_check(slot))
        return read_start(*slot, line);
    char path[64];
    snprintf(path, sizeof(path), TASKS "/%d/%s", tid, file);
    return read_line(path, slot, line);
}

static uint64_t second_number(const char *line)
{
    return strtoull(strchrnul(line, ' '), NULL, 10);
}

bool kernel_waiting(pid_t tid, int *slot, uint64_t *nanoseconds)
{
    char line[LINE_MAX_BYTES];
    if (!read_thread_line(tid, "schedstat", slot, line))
        return false;
    *nanoseconds = second_number(line);
    return true;
}

void kernel_thread_name(pid_t tid, char *name, size_t size)
{
    char line[LINE_MAX_BYTES];
    if (read_thread_line(tid, "comm", NULL, line))
        snprintf(name, size, "%.*s", (int)strlen(line) - 1, line);
}

size_t kernel_thread_count(void)
{
    struct stat folder;
    return stat(TASKS, &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

void kernel_each_thread(void (*visit)(pid_t tid, void *context), void *context)
{
    _Alignas(struct dirent64) char entries[CHUNK];
    int fd = open_briefly(TASKS);
    for (ssize_t length; (length = getdents64(fd, entries, sizeof(entries))) > 0;) {
        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            if (entry->d_name[0] != '.')
                visit((pid_t)strtol(entry->d_name, NULL, 10), context);
            offset += entry->d_reclen;
        }
    }
    close_briefly(fd);
}

uint64_t kernel_resident(int *slot)
{
    char line[LINE_MAX_BYTES];
    return read_line("/proc/self/statm", slot, line) ? second_number(line) * getpagesize() : 0;
}

bool kernel_read_file(const char *path, struct text *text)
{
    char chunk[CHUNK];
    long length;
    int fd = open_briefly(path);
    while ((length = syscall(SYS_read, fd, chunk, sizeof(chunk))) > 0)
        text_append(text, chunk, length);
    close_briefly(fd);
    return length == 0 && text->data && !text->failed;
}
