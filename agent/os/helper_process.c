#include "os/helper_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "os/signal_mask.h"
#include "util/clock.h"

struct start {
    void (*job)(void *argument);
    void *argument;
    pid_t parent;
};

/* Without its own limit, a helper that crashed would leave a core file of the program's. */
static int run(void *pointer)
{
    const struct start *start = pointer;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "profctl-helper");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    syscall(SYS_close_range, 0, ~0U, 0);
    if (getppid() == start->parent)
        start->job(start->argument);
    return 0;
}

/* If memory runs out, the kernel is to end the copy and not the program. */
static _Noreturn void run_copy(struct start *start)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY);
    (void)!write(fd, "1000", 4);
    run(start);
    for (;;)
        syscall(SYS_exit_group, 0);
}

static pid_t start_helper(struct start *start, bool shares_memory)
{
    sigset_t all, mask;
    signal_fill(&all);
    signal_mask(SIG_SETMASK, &all, &mask);
    pid_t helper = shares_memory ? clone(run, start, CLONE_UNTRACED | CLONE_VM, start)
                                 : (pid_t)syscall(SYS_clone, (long)CLONE_UNTRACED, 0L, 0L, 0L, 0L);
    if (helper == 0)
        run_copy(start);
    signal_mask(SIG_SETMASK, &mask, NULL);
    return helper;
}

pid_t helper_start(void (*job)(void *argument), void *argument)
{
    return start_helper(&(struct start){job, argument, getpid()}, false);
}

/* Before Linux 5.16, a seccomp filter that killed the helper would kill all that share its memory.
 */
pid_t helper_start_light(void (*job)(void *argument), void *argument, struct helper_stack *stack)
{
    enum { START_ROOM = 64 };
    struct start *start = (struct start *)(stack->bytes + sizeof(stack->bytes) - START_ROOM);
    *start = (struct start){job, argument, getpid()};
    return start_helper(start, prctl(PR_GET_SECCOMP) == 0);
}

/* It looks less and less often, so that it is late by a sixteenth at most. */
bool helper_end(pid_t helper, uint64_t deadline)
{
    int status = -1;
    uint64_t start = clock_read(CLOCK_MONOTONIC);
    while (syscall(SYS_wait4, helper, &status, __WCLONE | WNOHANG, NULL) == 0) {
        uint64_t now = clock_read(CLOCK_MONOTONIC), step = (now - start) / 16;
        if (now >= deadline) {
            kill(helper, SIGKILL);
            syscall(SYS_wait4, helper, NULL, __WCLONE, NULL);
            return false;
        }
        struct timespec time = clock_timespec(step < 10 * MILLISECOND ? step : 10 * MILLISECOND);
        syscall(SYS_nanosleep, &time, NULL);
    }
    return status == 0;
}

void *helper_map_shared(size_t size)
{
    void *memory = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                   (long)(MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    return memory == MAP_FAILED ? NULL : memory;
}

void helper_unmap_shared(void *memory, size_t size)
{
    if (memory)
        syscall(SYS_munmap, memory, size);
}
