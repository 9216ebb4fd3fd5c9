#include "os/helper_thread.h"

#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/signal_mask.h"
#include "os/threads.h"
#include "util/clock.h"
#include "util/compiler.h"

enum { STACK_BYTES = 16 << 10 };

#define LONGEST_EXIT (100 * MILLISECOND)

struct job {
    void (*function)(void *argument);
    void *argument;
    bool done;
};

static int run_job(void *pointer)
{
    struct job *job = pointer;
    /* The first makes an empty table, from Linux 5.9. The second makes a copy. */
    job->done = syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0 ||
                syscall(SYS_unshare, CLONE_FILES) == 0;
    if (job->done)
        job->function(job->argument);
    threads_add_agent_time(clock_read(CLOCK_THREAD_CPUTIME_ID));
    return 0;
}

bool helper_thread_run(void (*function)(void *argument), void *argument)
{
    static _Alignas(16) char stack[STACK_BYTES] LARGE;
    struct job job = {function, argument, false};
    sigset_t all, mask;
    signal_fill(&all);
    signal_mask(SIG_SETMASK, &all, &mask);
    pid_t tid = clone(run_job, stack + sizeof(stack),
                      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                          CLONE_VFORK | CLONE_UNTRACED,
                      &job);
    signal_mask(SIG_SETMASK, &mask, NULL);
    /* clone() returns a moment before the kernel stops listing the thread. */
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + LONGEST_EXIT;
    while (tid > 0 && thread_exists(tid) && clock_read(CLOCK_MONOTONIC) < deadline)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20000}, NULL);
    return job.done;
}
