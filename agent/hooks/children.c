/* The ways to make a process that run no fork handlers, and the ways to learn how one ended. */
#include "hooks/children.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/agent_thread.h"
#include "control/children.h"
#include "control/forks.h"
#include "control/lifecycle.h"
#include "os/next.h"
#include "util/clock.h"
#include "util/compiler.h"
#include "util/own_stack.h"

pid_t _Fork(void); /* older glibcs don't declare it */

/* With any other flag the child shares something with its parent, or is a sandbox that a thread of
 * the agent's could break. */
enum {
    FLAGS_LIKE_FORK = CSIGNAL | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID
};

static long follow(long (*call)(const void *context), const void *context)
{
    forks_before();
    long child = call(context);
    if (child == 0)
        forks_after_in_child();
    else
        forks_after_in_parent();
    return child;
}

static long call_fork(const void *unused)
{
    (void)unused;
    return NEXT(_Fork)();
}

EXPORT pid_t _Fork(void)
{
    return (pid_t)follow(call_fork, NULL);
}

/* One that shares its parent's memory has its allocations counted there. */
static void note_unfollowed(long child, unsigned long flags, uint64_t time)
{
    if (child > 0 && !(flags & CLONE_VM))
        children_note_birth((pid_t)child, NULL, time);
}

long clone_by_syscall(unsigned long flags, const void *stack, long (*call)(const void *context),
                      const void *context)
{
    if (!stack && !(flags & ~(unsigned long)FLAGS_LIKE_FORK))
        return follow(call, context);
    uint64_t time = clock_read(CLOCK_REALTIME);
    long child = call(context);
    note_unfollowed(child, flags, time);
    return child;
}

struct clone_start {
    int (*function)(void *argument);
    void *argument;
};

static void follow_in_child(void *unused)
{
    (void)unused;
    forks_after_in_child();
}

/* When the function returns, glibc ends this thread alone, by a system call that no hook sees. */
static int begin_clone(void *context)
{
    const struct clone_start *start = context;
    static _Alignas(16) char stack[1 << 16] LARGE; /* the one that the program gave may be small */
    own_stack_call(stack + sizeof(stack), follow_in_child, NULL);
    agent_expect_small_stack();
    int status = start->function(start->argument);
    bool has_control_thread = agent_is_active();
    agent_exit();
    if (has_control_thread)
        agent_thread_park();
    return status;
}

EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *tls = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);
    if (!function || (flags & ~FLAGS_LIKE_FORK)) {
        uint64_t time = clock_read(CLOCK_REALTIME);
        int child = NEXT(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
        note_unfollowed(child, (unsigned)flags, time);
        return child;
    }
    struct clone_start start = {function, argument};
    forks_before();
    int child = NEXT(clone)(begin_clone, stack, flags, &start, parent_tid, tls, child_tid);
    forks_after_in_parent();
    return child;
}

/* The others are special cases of wait4, which also gives the CPU time. */
static pid_t wait_and_note(pid_t pid, int *status, int options, struct rusage *usage)
{
    int own_status;
    struct rusage own_usage;
    status = status ? status : &own_status;
    usage = usage ? usage : &own_usage;
    pid_t child = NEXT(wait4)(pid, status, options, usage);
    if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)))
        children_note_end(child, *status, usage);
    return child;
}

EXPORT pid_t wait(int *status)
{
    return children_are_watched() ? wait_and_note(-1, status, 0, NULL) : NEXT(wait)(status);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
    return children_are_watched() ? wait_and_note(pid, status, options, NULL)
                                  : NEXT(waitpid)(pid, status, options);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
    return children_are_watched() ? wait_and_note(-1, status, options, usage)
                                  : NEXT(wait3)(status, options, usage);
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    return children_are_watched() ? wait_and_note(pid, status, options, usage)
                                  : NEXT(wait4)(pid, status, options, usage);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    int result = NEXT(waitid)(type, id, info, options);
    if (result == 0 && info && info->si_pid > 0 &&
        (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        children_note_end(info->si_pid, W_EXITCODE(0, info->si_status), NULL);
    return result;
}
