#include "os/pause.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "os/glibc.h"
#include "os/objects.h"
#include "os/proc.h"
#include "os/process.h"
#include "os/threads.h"
#include "util/lock.h"

#define STOP_TIMEOUT (2 * SECOND)
#define LONGEST_PAUSE (10 * SECOND)

enum request { DONE, STOP, RESUME, QUIT };

static void post(struct pause *pause, enum request request)
{
    pause->request = request;
    syscall(SYS_futex, &pause->request, FUTEX_WAKE, 1);
}

static bool await_change(struct pause *pause, enum request from, uint64_t timeout)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + timeout;
    for (uint64_t now;
         pause->request == (int)from && (now = clock_read(CLOCK_MONOTONIC)) < deadline;) {
        struct timespec limit = clock_timespec(deadline - now);
        syscall(SYS_futex, &pause->request, FUTEX_WAIT, from, &limit);
    }
    return pause->request != (int)from;
}

static void await_stop(struct paused_thread *thread)
{
    int status = 0;
    syscall(SYS_wait4, thread->tid, &status, __WALL, NULL);
    thread->is_stopped = WIFSTOPPED(status);
    thread->error = thread->is_stopped ? 0 : ESRCH;
    thread->signal = thread->is_stopped && status >> 16 == 0 ? WSTOPSIG(status) : 0;
    if (thread->is_stopped)
        pause_read_registers(thread);
}

static void stop_listed(struct pause *pause)
{
    struct paused_thread *end = pause->threads + pause->count;
    for (struct paused_thread *thread = pause->threads; thread < end; thread++) {
        if (thread->is_stopped)
            continue;
        bool seized = ptrace(PTRACE_SEIZE, thread->tid, 0, 0) == 0;
        thread->error = seized && ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) == 0 ? 0 : errno;
    }
    for (struct paused_thread *thread = pause->threads; thread < end; thread++)
        if (!thread->is_stopped && !thread->error)
            await_stop(thread);
}

/* If the tracer ends for any reason, the kernel lets the threads go. */
static void trace(void *pointer)
{
    struct pause *pause = pointer;
    while (await_change(pause, DONE, LONGEST_PAUSE) && pause->request != QUIT) {
        if (pause->request == STOP)
            stop_listed(pause);
        for (size_t i = 0; pause->request == RESUME && i < pause->count; i++)
            if (pause->threads[i].is_stopped)
                ptrace(PTRACE_DETACH, pause->threads[i].tid, 0, (long)pause->threads[i].signal);
        post(pause, DONE);
    }
}

static bool ask(struct pause *pause, enum request request)
{
    post(pause, request);
    if (await_change(pause, request, STOP_TIMEOUT))
        return true;
    helper_end(pause->tracer, 0);
    pause->tracer = 0;
    pause->request = DONE;
    return false;
}

static bool main_thread_has_ended(void)
{
    char stat[256];
    proc_read_start(process_self()->visible_pid, "stat", stat, sizeof(stat));
    const char *end_of_name = strrchr(stat, ')');
    return end_of_name && strncmp(end_of_name, ") Z", 3) == 0;
}

static void list_thread(pid_t tid, void *pointer)
{
    struct pause *pause = pointer;
    for (size_t i = 0; i < pause->count; i++)
        if (pause->threads[i].tid == tid)
            return;
    if (tid != gettid() && tid != threads_agent_id() && pause->count < PAUSED_THREADS_MAX &&
        (tid != getpid() || !main_thread_has_ended()))
        pause->threads[pause->count++] = (struct paused_thread){.tid = tid};
}

/* Returns the error of a thread that is still running, or EAGAIN if it is new, or else 0. */
static int update_list(struct pause *pause)
{
    int error = 0;
    threads_each(list_thread, pause);
    for (size_t i = 0; i < pause->count; i++)
        if (!pause->threads[i].is_stopped && thread_exists(pause->threads[i].tid))
            error = pause->threads[i].error ? pause->threads[i].error : error ? error : EAGAIN;
    return error;
}

static void look_for_valgrind(const struct dl_phdr_info *object, void *pointer)
{
    struct pause *pause = pointer;
    pause->is_under_valgrind |= strstr(object->dlpi_name, "/vgpreload_core") != NULL;
}

struct pause *pause_new(void)
{
    struct pause *pause = helper_map_shared(sizeof(*pause));
    if (pause)
        objects_each(look_for_valgrind, pause);
    return pause;
}

bool pause_stop(struct pause *pause, struct failure *failure)
{
    if (threads_count() == 0 || process_self()->visible_pid != getpid())
        return fail_with(failure,
                         "the threads can't be listed without a /proc of the process's own");
    uint64_t give_up = NEVER;
    pause->count = 0;
    for (int error; (error = update_list(pause)) != 0;) {
        if (pause->is_under_valgrind) /* whose registers are not the program's */
            return fail_with(failure, "threads can't be stopped under valgrind");
        pid_t tracer = pause->tracer ?: helper_start_light(trace, pause, &pause->stack);
        if (tracer < 0)
            return fail_with(failure, "no helper process could start: %s", error_text(errno));
        pause->tracer = tracer;
        /* Yama may need the program's leave. And a thread that is exiting refuses until it is gone.
         */
        if (error == EPERM && give_up == NEVER)
            prctl(PR_SET_PTRACER, tracer);
        if (error != EAGAIN && give_up == NEVER)
            give_up = clock_read(CLOCK_MONOTONIC) + 50 * MILLISECOND;
        else if (error != EAGAIN && !sleep_briefly(give_up))
            return fail_with(failure,
                             "the threads can't be stopped (ptrace: %s), as under a debugger or "
                             "after a change of user",
                             error_text(error));
        if (!ask(pause, STOP))
            return fail_with(failure, "a thread didn't stop in time, or ptrace is forbidden");
    }
    return pause->count < PAUSED_THREADS_MAX || fail_with(failure, "there are too many threads");
}

void pause_resume(struct pause *pause)
{
    if (pause->tracer)
        ask(pause, RESUME);
}

void pause_free(struct pause *pause)
{
    if (pause && pause->tracer) {
        post(pause, QUIT);
        helper_end(pause->tracer, clock_read(CLOCK_MONOTONIC) + STOP_TIMEOUT);
    }
    helper_unmap_shared(pause, sizeof(*pause));
}
