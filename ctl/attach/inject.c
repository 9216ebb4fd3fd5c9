#include "attach/inject.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/preflight.h"
#include "attach/safe_point.h"
#include "attach/seccomp.h"
#include "attach/stub_loader.h"
#include "base/intern.h"
#include "target/connection.h"

enum { POLL_MICROSECONDS = 500, MESSAGE_MAX = 1024, START_UP_TRIES = 100 };

struct injection {
    const struct attach_plan *plan;
    struct stub stub;
    double deadline; /* for the stub, once it runs */
};

static void supply_files(struct injection *injection, const struct tracee *creator)
{
    const struct stub *stub = &injection->stub;
    struct file_supply supply = {injection->plan->agent, injection->plan->folder, stub->syscall,
                                 STUB_ADDRESS(stub, buffer), STUB_ADDRESS(stub, args.done)};
    struct tracee thread;
    if (tracee_take_new_thread(&thread, creator))
        file_supply_run(&supply, &thread, injection->deadline);
}

static enum stop_result use_thread(struct injection *injection, struct tracee *tracee)
{
    const struct address_space *space = &injection->stub.space;
    if (!address_space_is_current(space) || !is_safe_point(space, tracee))
        return STOP_MISSED;
    if (!injection->plan->force && seccomp_check(space->pid, tracee->tid) != 0)
        return STOP_FAILED;
    if (injection->plan->request.in_container)
        tracee_follow_threads(tracee);
    return stub_start_thread(&injection->stub, tracee) == 0 ? STOP_DONE : STOP_FAILED;
}

static enum stop_result try_thread(struct injection *injection, pid_t tid)
{
    /* A thread would crash if the tracer ended before restoring it. */
    sigset_t all, previous;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    struct tracee tracee;
    enum stop_result result = tracee_stop(&tracee, tid, injection->stub.space.memory);
    if (result == STOP_DONE) {
        result = use_thread(injection, &tracee);
        tracee_release(&tracee);
        injection->deadline = monotonic_seconds() + STUB_SECONDS;
        supply_files(injection, &tracee);
    }
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return result;
}

/* STOP_MISSED means that the process has ended, or become another program. */
static enum stop_result start_stub_on_any_thread(struct injection *injection)
{
    pid_t pid = injection->stub.space.pid;
    enum stop_result result = STOP_MISSED;
    double deadline = monotonic_seconds() + STUB_SECONDS;
    while (result == STOP_MISSED && address_space_is_current(&injection->stub.space)) {
        if (monotonic_seconds() > deadline) {
            fail("for %d seconds, every thread of process %d was inside the allocator, the loader "
                 "or the C library; try again, or launch it with \"profctl run\"",
                 STUB_SECONDS, pid);
            return STOP_FAILED;
        }
        pid_list threads = stoppable_threads(pid);
        for (size_t i = 0; result == STOP_MISSED && i < threads.count; i++)
            result = try_thread(injection, threads.items[i]);
        free(threads.items);
        if (result == STOP_MISSED)
            usleep(POLL_MICROSECONDS);
    }
    return result;
}

static void set_flag(const struct injection *injection, uint64_t address)
{
    memory_write(injection->stub.space.memory, address, &(uint8_t){1}, 1);
}

static const char *hint_for(const char *message)
{
    if (strstr(message, "version `GLIBC_"))
        return "; its glibc is older than the agent's, so use the portable build";
    if (strstr(message, "libpthread.so.0: cannot") || strstr(message, "libdl.so.2: cannot"))
        return "; the portable agent needs that part of glibc, so add it or use an ordinary build";
    return "";
}

static int await_stub(const struct injection *injection)
{
    const struct address_space *space = &injection->stub.space;
    uint64_t done = 0, error = 0;
    while (!done && monotonic_seconds() <= injection->deadline) {
        usleep(POLL_MICROSECONDS);
        if (!memory_read(space->memory, STUB_ADDRESS(&injection->stub, args.done), &done,
                         sizeof(done)))
            return fail("process %d ended, or became another program, during the attach",
                        space->pid);
    }
    char message[MESSAGE_MAX] = "";
    int result = 0;
    if (!done) {
        set_flag(injection, STUB_ADDRESS(&injection->stub, request.abandoned));
        result = fail("the loader of process %d stayed busy for %d seconds; try again later",
                      space->pid, STUB_SECONDS);
    } else if (memory_read(space->memory, STUB_ADDRESS(&injection->stub, args.error), &error,
                           sizeof(error)) &&
               error) {
        bool told = pread(space->memory, message, sizeof(message) - 1, (off_t)error) > 0;
        result = fail("cannot attach to process %d: %s%s", space->pid,
                      told ? intern_printable(message) : "it ended", hint_for(message));
    }
    set_flag(injection, STUB_ADDRESS(&injection->stub, args.seen));
    return result;
}

/* A process keeps the agent that it has, even if the file has been replaced since. The loader
 * knows it by the name that it was opened under. */
static void choose_agent(struct stub *stub, const struct attach_plan *plan)
{
    const char *loaded = stub->space.agent;
    const char *name = plan->request.in_container ? LATE_AGENT : plan->agent;
    if (loaded)
        name = strstr(loaded, "/memfd:") ? LATE_AGENT : loaded;
    const char *mark = loaded ? strstr(name, " (deleted)") : NULL;
    snprintf(stub->data.agent, sizeof(stub->data.agent), "%.*s",
             mark ? (int)(mark - name) : PATH_MAX - 1, name);
}

static enum stop_result inject_into_space(struct injection *injection)
{
    struct stub *stub = &injection->stub;
    /* A program that has only just been started has a loader, and no libraries yet. */
    if (stub->space.loader && !stub->space.libc)
        return STOP_MISSED;
    choose_agent(stub, injection->plan);
    enum stop_result result =
        stub_find_functions(stub) == 0 ? start_stub_on_any_thread(injection) : STOP_FAILED;
    if (result == STOP_DONE && stub->missing_library)
        return STOP_MISSED;
    return result == STOP_DONE && await_stub(injection) != 0 ? STOP_FAILED : result;
}

static int inject(pid_t pid, const struct attach_plan *plan)
{
    struct late_request request = plan->request;
    plan_name_parent(&request, pid);
    for (int tries = 0; tries < START_UP_TRIES; tries++) {
        struct injection injection = {plan, .stub.data = {.request = request, .entry = LATE_ENTRY}};
        pid_t tid = preflight_check(pid);
        if (tid < 0 || address_space_open(&injection.stub.space, pid, tid) != 0)
            return -1;
        enum stop_result result = inject_into_space(&injection);
        address_space_close(&injection.stub.space);
        if (result != STOP_MISSED)
            return result == STOP_DONE ? 0 : -1;
        usleep(10 * POLL_MICROSECONDS);
    }
    return fail("process %d has not finished starting; try again", pid);
}

/* A thread would crash if its tracer were killed during a call. So the tracer is a child in a
 * session of its own. It gets SIGTERM if profctl dies, and blocks that while it makes calls. */
int inject_agent(pid_t pid, const struct attach_plan *plan)
{
    if (pid == getpid())
        return fail("process %d is profctl itself", pid);
    /* Our parent may have left it ignored, and then no stop or exit would be announced. */
    signal(SIGCHLD, SIG_DFL);
    pid_t tracer = fork();
    if (tracer == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(inject(pid, plan) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    if (tracer < 0 || waitpid(tracer, &status, 0) < 0)
        return fail("cannot start the tracer: %s", strerror(errno));
    if (WIFSIGNALED(status))
        return fail("the tracer ended: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == EXIT_SUCCESS ? 0 : -1;
}
