#include "attach/inject.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "attach/preflight.h"
#include "attach/safe_point.h"
#include "attach/stub.h"

enum { TIMEOUT_SECONDS = 10, POLL_MICROSECONDS = 500, MESSAGE_MAX = 1024, START_UP_TRIES = 100 };

/* The mapping holds the stub, then its data, then a stack for the traced thread, whose own may
 * be nearly full. Each is a multiple of any page size. */
enum { CODE_SIZE = 1 << 16, MAPPING_SIZE = 1 << 18 };

struct remote_data {
    struct stub_args args;
    struct late_request request;
    char agent[PATH_MAX];
    char entry[sizeof(LATE_ENTRY)];
};

struct injection {
    struct address_space space;
    uint64_t errno_location, mmap, pthread_create;
    struct remote_data data;
    uint64_t address; /* of the data in the process */
};

#define REMOTE(injection, member) ((injection)->address + offsetof(struct remote_data, member))

static time_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

static int find_functions(struct injection *injection)
{
    const struct address_space *space = &injection->space;
    if (!space->libc)
        return fail("process %d is a static binary, or doesn't use glibc; no agent can be loaded "
                    "into it",
                    space->pid);
    struct stub_args *args = &injection->data.args;
    const struct {
        const char *name;
        uint64_t *address;
    } functions[] = {
        {"__errno_location", &injection->errno_location},
        {"mmap", &injection->mmap},
        {"pthread_create", &injection->pthread_create},
        {"pthread_detach", &args->pthread_detach},
        {"dlopen", &args->dlopen},
        {"dlsym", &args->dlsym},
        {"dlerror", &args->dlerror},
        {"usleep", &args->usleep},
        {"munmap", &args->munmap},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!(*functions[i].address = module_function(space->libc, functions[i].name)))
            return fail("the C library of process %d has no %s; attach needs glibc 2.35 or later",
                        space->pid, functions[i].name);
    return 0;
}

static int map(struct injection *injection, struct tracee *tracee, uint64_t *address, size_t size,
               int protection)
{
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (*address ? MAP_FIXED : 0);
    const uint64_t arguments[CALL_ARGUMENTS_MAX] = {*address, size, protection, flags, -1};
    if (tracee_call(tracee, injection->mmap, arguments, arch_sp(&tracee->registers), address) != 0)
        return -1;
    if (*address == (uintptr_t)MAP_FAILED)
        return fail("process %d cannot map %s memory", injection->space.pid,
                    protection & PROT_EXEC ? "executable" : "more");
    return 0;
}

static int start_stub(struct injection *injection, struct tracee *tracee)
{
    struct stub_args *args = &injection->data.args;
    pid_t pid = injection->space.pid;
    if (map(injection, tracee, &args->base, MAPPING_SIZE, PROT_READ | PROT_WRITE) != 0 ||
        map(injection, tracee, &args->base, CODE_SIZE, PROT_READ | PROT_EXEC) != 0)
        return -1;
    injection->address = args->base + CODE_SIZE;
    args->size = MAPPING_SIZE;
    args->agent = REMOTE(injection, agent);
    args->entry = REMOTE(injection, entry);
    args->request = REMOTE(injection, request);
    args->polls_left = TIMEOUT_SECONDS * 1000000 / STUB_POLL_MICROSECONDS;
    if (!memory_write(tracee->memory, args->base, stub_start, stub_end - stub_start) ||
        !memory_write(tracee->memory, injection->address, args, sizeof(injection->data)))
        return fail("cannot write to the memory of process %d: %s", pid, strerror(errno));

    const uint64_t arguments[CALL_ARGUMENTS_MAX] = {REMOTE(injection, args.thread), 0, args->base,
                                                    injection->address};
    uint64_t error, sp = args->base + MAPPING_SIZE;
    if (tracee_call(tracee, injection->pthread_create, arguments, sp, &error) != 0)
        return -1;
    if ((int)error == 0)
        return 0;
    const uint64_t mapping[CALL_ARGUMENTS_MAX] = {args->base, MAPPING_SIZE};
    tracee_call(tracee, args->munmap, mapping, arch_sp(&tracee->registers), &(uint64_t){0});
    return fail("process %d cannot create a thread: %s", pid, strerror((int)error));
}

static int start_stub_keeping_errno(struct injection *injection, struct tracee *tracee)
{
    uint64_t location;
    int saved;
    if (tracee_call(tracee, injection->errno_location, (uint64_t[CALL_ARGUMENTS_MAX]){0},
                    arch_sp(&tracee->registers), &location) != 0)
        return -1;
    if (!memory_read(tracee->memory, location, &saved, sizeof(saved)))
        return fail("thread %d was not created by the C library", tracee->tid);
    int result = start_stub(injection, tracee);
    memory_write(tracee->memory, location, &saved, sizeof(saved));
    return result;
}

static enum stop_result try_thread(struct injection *injection, pid_t tid)
{
    /* The thread would crash if the tracer ended before restoring it. */
    sigset_t all, previous;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    struct tracee tracee;
    enum stop_result result = tracee_stop(&tracee, tid, injection->space.memory);
    if (result == STOP_DONE) {
        if (!address_space_is_current(&injection->space) ||
            !is_safe_point(&injection->space, &tracee))
            result = STOP_MISSED;
        else if (start_stub_keeping_errno(injection, &tracee) != 0)
            result = STOP_FAILED;
        tracee_release(&tracee);
    }
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return result;
}

/* STOP_MISSED means that the process has ended, or become another program. */
static enum stop_result start_stub_on_any_thread(struct injection *injection)
{
    pid_t pid = injection->space.pid;
    enum stop_result result = STOP_MISSED;
    time_t deadline = now() + TIMEOUT_SECONDS;
    while (result == STOP_MISSED && address_space_is_current(&injection->space)) {
        if (now() > deadline) {
            fail("for %d seconds, every thread of process %d was inside the allocator, the loader "
                 "or the C library; try again, or launch it with \"profctl run\"",
                 TIMEOUT_SECONDS, pid);
            return STOP_FAILED;
        }
        struct thread_list threads = stoppable_threads(pid);
        for (size_t i = 0; result == STOP_MISSED && i < threads.tids.count; i++)
            result = try_thread(injection, threads.tids.items[i]);
        free(threads.tids.items);
        if (result == STOP_MISSED)
            usleep(POLL_MICROSECONDS);
    }
    return result;
}

static void set_flag(const struct injection *injection, uint64_t address)
{
    memory_write(injection->space.memory, address, &(uint8_t){1}, 1);
}

static int await_stub(const struct injection *injection)
{
    const struct address_space *space = &injection->space;
    uint64_t done = 0, error = 0;
    for (time_t deadline = now() + TIMEOUT_SECONDS; !done && now() <= deadline;) {
        usleep(POLL_MICROSECONDS);
        if (!memory_read(space->memory, REMOTE(injection, args.done), &done, sizeof(done)))
            return fail("process %d ended, or became another program, during the attach",
                        space->pid);
    }
    char message[MESSAGE_MAX] = "";
    int result = 0;
    if (!done) {
        set_flag(injection, REMOTE(injection, request.abandoned));
        result = fail("the loader of process %d stayed busy for %d seconds; try again later",
                      space->pid, TIMEOUT_SECONDS);
    } else if (memory_read(space->memory, REMOTE(injection, args.error), &error, sizeof(error)) &&
               error) {
        bool told = pread(space->memory, message, sizeof(message) - 1, (off_t)error) > 0;
        result = fail("cannot attach to process %d: %s", space->pid, told ? message : "it ended");
    }
    set_flag(injection, REMOTE(injection, args.seen));
    return result;
}

/* A process keeps the agent that it has, even if the file has been replaced since. The loader
 * knows it by the name that it was opened under. */
static void choose_agent(struct injection *injection, const char *agent)
{
    const char *loaded = injection->space.agent;
    char *path = injection->data.agent;
    snprintf(path, PATH_MAX, "%s", loaded ? loaded : agent);
    char *mark = strstr(path, " (deleted)");
    if (loaded && mark)
        *mark = '\0';
}

static enum stop_result inject_into_space(struct injection *injection, const char *agent)
{
    /* A program that has only just been started has a loader, and no libraries yet. */
    if (injection->space.loader && !injection->space.libc)
        return STOP_MISSED;
    choose_agent(injection, agent);
    enum stop_result result =
        find_functions(injection) == 0 ? start_stub_on_any_thread(injection) : STOP_FAILED;
    return result == STOP_DONE && await_stub(injection) != 0 ? STOP_FAILED : result;
}

static int inject(pid_t pid, const char *agent, const struct late_request *request, bool force)
{
    for (int tries = 0; tries < START_UP_TRIES; tries++) {
        struct injection injection = {.data = {.request = *request, .entry = LATE_ENTRY}};
        pid_t tid = preflight_check(pid, agent, force);
        if (tid < 0 || address_space_open(&injection.space, pid, tid) != 0)
            return -1;
        enum stop_result result = inject_into_space(&injection, agent);
        address_space_close(&injection.space);
        if (result != STOP_MISSED)
            return result == STOP_DONE ? 0 : -1;
        usleep(10 * POLL_MICROSECONDS);
    }
    return fail("process %d has not finished starting; try again", pid);
}

/* A thread would crash if its tracer were killed during a call. So the tracer is a child in a
 * session of its own. It gets SIGTERM if profctl dies, and blocks that while it makes calls. */
int inject_agent(pid_t pid, const char *agent, const struct late_request *request, bool force)
{
    if (pid == getpid())
        return fail("process %d is profctl itself", pid);
    /* Our parent may have left it ignored, and then no stop or exit would be announced. */
    signal(SIGCHLD, SIG_DFL);
    pid_t tracer = fork();
    if (tracer == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(inject(pid, agent, request, force) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    if (tracer < 0 || waitpid(tracer, &status, 0) < 0)
        return fail("cannot start the tracer: %s", strerror(errno));
    if (WIFSIGNALED(status))
        return fail("the tracer ended: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == EXIT_SUCCESS ? 0 : -1;
}
