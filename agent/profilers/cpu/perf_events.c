#include "profilers/cpu/perf_events.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/helper_thread.h"
#include "os/reserved_signal.h"

static _Atomic size_t open_count;

struct batch {
    struct perf_request *requests;
    size_t count;
    uint64_t period;
    const char *obstacle;
};

static int open_descriptor(pid_t tid, uint64_t period)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = period,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .exclude_hv = true,
                                         .remove_on_exec = true};
    long fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, 0L);
    if (fd < 0 && errno == EINVAL) { /* before Linux 5.13 */
        attributes.remove_on_exec = false;
        fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, 0L);
    }
    return (int)fd;
}

static const char *open_event(struct perf_request *request, uint64_t period)
{
    int fd = open_descriptor(request->tid, period);
    if (fd < 0 && errno == ESRCH)
        return NULL;
    if (fd < 0)
        return errno == EACCES || errno == EPERM
                   ? "the kernel denies perf events to this process (see "
                     "kernel.perf_event_paranoid)"
                   : "the kernel has no perf events to give";
    struct f_owner_ex owner = {F_OWNER_TID, request->tid};
    long page = syscall(SYS_mmap, NULL, (long)getpagesize(), (long)PROT_READ, (long)MAP_SHARED,
                        (long)fd, 0L);
    if (page != -1) {
        open_count++;
        if (fcntl(fd, F_SETSIG, RESERVED_SIGNAL) == 0 && fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
            fcntl(fd, F_SETFL, O_ASYNC) == 0 &&
            ioctl(fd, PERF_EVENT_IOC_REFRESH, PERF_EVENT_SIGNALS) == 0)
            request->event = (void *)page;
        else
            perf_event_close((void *)page);
    }
    syscall(SYS_close, fd);
    return page == -1 ? "perf events need more locked memory than \"ulimit -l\" allows" : NULL;
}

static void open_batch(void *pointer)
{
    struct batch *batch = pointer;
    struct rlimit pending = {0};
    getrlimit(RLIMIT_SIGPENDING, &pending);
    for (size_t i = 0; i < batch->count && !batch->obstacle; i++)
        batch->obstacle = open_count >= pending.rlim_cur / 2 / PERF_EVENT_SIGNALS
                              ? "\"ulimit -i\" is too low to give more threads a perf event"
                              : open_event(&batch->requests[i], batch->period);
}

const char *perf_events_open(struct perf_request *requests, size_t count, uint64_t period)
{
    /* A filter may kill the process for the attempt, as systemd's do. It may refuse the question
     * too; a kernel without seccomp says EINVAL. */
    int mode = prctl(PR_GET_SECCOMP);
    if (mode > 0 || (mode < 0 && errno != EINVAL))
        return "the process has a seccomp filter, which may forbid perf events";
    struct batch batch = {requests, count, period, NULL};
    return helper_thread_run(open_batch, &batch)
               ? batch.obstacle
               : "the process can't start the thread that opens perf events";
}

void perf_event_close(void *event)
{
    if (event) {
        syscall(SYS_munmap, event, (long)getpagesize());
        open_count--;
    }
}

void perf_events_after_fork(void)
{
    open_count = 0;
}
