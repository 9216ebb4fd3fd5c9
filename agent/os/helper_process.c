#include "os/helper_process.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "os/signal_mask.h"
#include "util/clock.h"

/* Without its own limit, a helper that crashed would leave a core file of the program's. */
static _Noreturn void run(void (*job)(void *argument), void *argument, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "profctl-helper");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    syscall(SYS_close_range, 0, ~0U, 0);
    if (getppid() == parent)
        job(argument);
    for (;;)
        syscall(SYS_exit_group, 0);
}

pid_t helper_start(void (*job)(void *argument), void *argument)
{
    sigset_t all, mask;
    pid_t parent = getpid();
    signal_fill(&all);
    signal_mask(SIG_SETMASK, &all, &mask);
    pid_t helper = (pid_t)syscall(SYS_clone, (long)CLONE_UNTRACED, 0L, 0L, 0L, 0L);
    if (helper == 0)
        run(job, argument, parent);
    signal_mask(SIG_SETMASK, &mask, NULL);
    return helper;
}

bool helper_end(pid_t helper, uint64_t deadline)
{
    int status = -1;
    while (syscall(SYS_wait4, helper, &status, __WCLONE | WNOHANG, NULL) == 0) {
        if (!sleep_briefly(deadline)) {
            kill(helper, SIGKILL);
            syscall(SYS_wait4, helper, NULL, __WCLONE, NULL);
            return false;
        }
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
