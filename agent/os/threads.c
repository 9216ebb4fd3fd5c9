#include "os/threads.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/proc.h"
#include "util/clock.h"

#define TASKS "/proc/self/task"

/* The low bits of a thread's clock ID, as in the kernel's posix-timers_types.h. */
enum { CLOCK_OF_THREAD = 4, CLOCK_ALL_TICKS = 0, CLOCK_USER_TICKS = 1, CLOCK_SCHEDULED = 2 };

static _Atomic pid_t agent_id;
static _Atomic uint64_t past_agent_time;

pid_t threads_agent_id(void)
{
    return agent_id;
}

void threads_set_agent_id(pid_t tid)
{
    past_agent_time = threads_agent_time();
    agent_id = tid;
}

uint64_t threads_agent_time(void)
{
    uint64_t present = 0;
    pid_t tid = agent_id;
    if (tid)
        thread_cpu_time(tid, &present);
    return past_agent_time + present;
}

void threads_add_agent_time(uint64_t nanoseconds)
{
    past_agent_time += nanoseconds;
}

bool thread_exists(pid_t tid)
{
    int saved_errno = errno;
    pid_t pid = getpid(); /* the first thread is counted until the last has ended */
    bool gone = tid != pid && syscall(SYS_tgkill, pid, tid, 0) != 0 && errno == ESRCH;
    errno = saved_errno;
    return !gone;
}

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

clockid_t thread_cpu_clock(pid_t tid)
{
    return thread_clock(tid, CLOCK_SCHEDULED);
}

bool thread_cpu_time(pid_t tid, uint64_t *nanoseconds)
{
    return read_clock(thread_cpu_clock(tid), nanoseconds);
}

struct ticks thread_ticks(pid_t tid)
{
    struct ticks ticks = {0};
    read_clock(thread_clock(tid, CLOCK_USER_TICKS), &ticks.user);
    read_clock(thread_clock(tid, CLOCK_ALL_TICKS), &ticks.all);
    return ticks;
}

static bool read_thread_line(pid_t tid, const char *file, int *slot, char line[PROC_LINE_MAX])
{
    char path[64];
    snprintf(path, sizeof(path), TASKS "/%d/%s", tid, file);
    return proc_read_line(path, slot, line);
}

bool thread_runqueue_time(pid_t tid, int *slot, uint64_t *nanoseconds)
{
    char line[PROC_LINE_MAX];
    if (!read_thread_line(tid, "schedstat", slot, line))
        return false;
    *nanoseconds = proc_second_number(line);
    return true;
}

void thread_name(pid_t tid, char *name, size_t size)
{
    char line[PROC_LINE_MAX];
    if (tid == gettid() && prctl(PR_GET_NAME, line) == 0)
        snprintf(name, size, "%s", line);
    else if (read_thread_line(tid, "comm", NULL, line))
        snprintf(name, size, "%.*s", (int)strlen(line) - 1, line);
}

size_t threads_count(void)
{
    struct stat folder;
    return stat(TASKS, &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

void threads_each(void (*visit)(pid_t tid, void *context), void *context)
{
    _Alignas(struct dirent64) char entries[1024];
    int fd = proc_open(TASKS);
    for (ssize_t length; (length = getdents64(fd, entries, sizeof(entries))) > 0;) {
        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            if (entry->d_name[0] != '.')
                visit((pid_t)strtol(entry->d_name, NULL, 10), context);
            offset += entry->d_reclen;
        }
    }
    proc_close(fd);
}
