/* test_seccomp.py runs the agent under a filter that allows only these. */
#include "attach/agent_calls.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define THREAD_FLAGS                                                                    \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* Older kernel headers lack these. The numbers are the same on every processor. */
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif

const struct agent_call agent_calls[] = {
    /* Threads and memory */
    NEEDED(clone, WITH(0, THREAD_FLAGS)),
    OPTIONAL(clone3),
    NEEDED(exit),
    NEEDED(futex),
    NEEDED(mmap, WITH(2, PROT_READ | PROT_EXEC)),
    NEEDED(mmap, WITH(2, PROT_READ | PROT_WRITE)),
    NEEDED(mprotect, WITH(2, PROT_READ | PROT_WRITE)),
    NEEDED(munmap),
    OPTIONAL(brk),
    OPTIONAL(madvise),
    OPTIONAL(mremap),
    OPTIONAL(process_vm_readv),
    OPTIONAL(set_robust_list),
    OPTIONAL(rseq),

    /* Signals and clocks */
    NEEDED(rt_sigaction),
    NEEDED(rt_sigprocmask),
    NEEDED(rt_sigreturn),
    NEEDED(clock_gettime),
    OPTIONAL(clock_nanosleep),
    OPTIONAL(clock_getres),
    OPTIONAL(getrusage),
    OPTIONAL(gettimeofday),
    OPTIONAL(kill),
    OPTIONAL(nanosleep),
    OPTIONAL(restart_syscall),
    OPTIONAL(rt_sigpending),
    OPTIONAL(rt_sigtimedwait),
    OPTIONAL(rt_tgsigqueueinfo),
    OPTIONAL(sched_yield),
    OPTIONAL(sigaltstack),
    OPTIONAL(tgkill),
    OPTIONAL(timer_create),
    OPTIONAL(timer_delete),
    OPTIONAL(timer_settime),

    /* The process */
    NEEDED(geteuid),
    NEEDED(getpid),
    NEEDED(gettid),
    OPTIONAL(get_robust_list),
    OPTIONAL(capget),
    OPTIONAL(getppid),
    OPTIONAL(getresgid),
    OPTIONAL(getresuid),
    OPTIONAL(getrandom),
    OPTIONAL(prlimit64),
    OPTIONAL(sysinfo),
    OPTIONAL(uname),
    OPTIONAL(prctl, WITH(0, PR_SET_NAME)),
    OPTIONAL(prctl, WITH(0, PR_GET_NAME)),
    OPTIONAL(prctl, WITH(0, PR_GET_SECCOMP)),

    /* The socket */
    NEEDED(eventfd2),
    NEEDED(pselect6),
    OPTIONAL(ppoll),
    NEEDED(socket, WITH(0, AF_UNIX)),
    NEEDED(accept4),
    NEEDED(bind),
    NEEDED(getsockopt),
    NEEDED(listen),
    NEEDED(recvfrom),
    NEEDED(recvmsg),
    NEEDED(sendmsg),
    OPTIONAL(connect),

    /* Files */
    NEEDED(close),
    NEEDED(fcntl),
    NEEDED(lseek),
    NEEDED(openat),
    NEEDED(pread64),
    NEEDED(read),
    NEEDED(write),
    NEEDED(newfstatat),
    NEEDED(renameat),
    OPTIONAL(faccessat),
    OPTIONAL(faccessat2),
    OPTIONAL(fchmod),
    OPTIONAL(fchmodat),
    OPTIONAL(flock),
    OPTIONAL(fstat),
    OPTIONAL(ftruncate),
    OPTIONAL(getcwd),
    OPTIONAL(getdents64),
    OPTIONAL(linkat),
    OPTIONAL(memfd_create),
    OPTIONAL(mkdirat),
    OPTIONAL(readlinkat),
    OPTIONAL(symlinkat),
    OPTIONAL(unlinkat),
    {0},
};

const struct agent_call id_changing_calls[] = {
    OPTIONAL(setuid),
    OPTIONAL(setreuid),
    OPTIONAL(setresuid),
    OPTIONAL(setgid),
    OPTIONAL(setregid),
    OPTIONAL(setresgid),
    {0},
};

const struct agent_call id_following_calls[] = {
    OPTIONAL(capset),
    OPTIONAL(fchownat),
    OPTIONAL(setgroups),
    OPTIONAL(setresgid),
    OPTIONAL(setresuid),
    OPTIONAL(prctl, WITH(0, PR_GET_DUMPABLE)),
    OPTIONAL(prctl, WITH(0, PR_SET_DUMPABLE)),
    OPTIONAL(prctl, WITH(0, PR_SET_KEEPCAPS)),
    {0},
};
