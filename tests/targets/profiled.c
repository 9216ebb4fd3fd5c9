/* A program for the control, CPU and callgrind tests. Each argument is a step, NAME or NAME=NUMBER.
 * "pause" prints the pid, and waits for a line on standard input. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "profiled_signals.h"

static char **next_step;
static atomic_bool ending;

static int allocate_under_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    void *volatile block = malloc(4000);
    free(block);
    return 1;
}

static void *use_loader(void *unused)
{
    while (!ending)
        dl_iterate_phdr(allocate_under_lock, NULL);
    return unused;
}

/* Holds the loader's lock until another thread, which gets samples, has done its work. */
static int wait_under_lock(struct dl_phdr_info *info, size_t size, void *milliseconds)
{
    (void)info, (void)size;
    pthread_t thread;
    run_thread(run_second, (long)milliseconds, 0, &thread);
    pthread_join(thread, NULL);
    return 1;
}

static void loader(long milliseconds)
{
    dl_iterate_phdr(wait_under_lock, (void *)milliseconds);
    pthread_t thread;
    run_thread(use_loader, 0, 0, &thread);
    double end = cpu_milliseconds() + (double)milliseconds;
    while (cpu_milliseconds() < end)
        dlclose(dlopen("libm.so.6", RTLD_NOW));
    ending = true;
    pthread_join(thread, NULL);
}

NAMED static void churn(long count)
{
    for (long i = 0; i < count; i++) {
        void *volatile block = malloc(16 + i % 64);
        free(block);
    }
}

static void await(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Each fork takes longer than the time between two ticks. */
static void big_forks(long megabytes)
{
    char *memory =
        mmap(NULL, megabytes << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, megabytes << 20, MADV_NOHUGEPAGE);
    memset(memory, 1, megabytes << 20);
    for (int i = 0; i < 5; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        await(child);
    }
}

/* The child takes the steps up to "exit", and then the parent takes the rest. */
static void fork_steps(long unused)
{
    (void)unused;
    pid_t child = fork();
    if (child == 0)
        return;
    await(child);
    while (strcmp(*next_step++, "exit") != 0)
        continue;
}

static void leave(long status)
{
    exit((int)status);
}

/* Idle children, which end with their parent. */
static void workers(long count)
{
    int alive[2], ready[2];
    char byte;
    CHECK(pipe(alive) == 0 && pipe(ready) == 0);
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            close(alive[1]);
            CHECK(write(ready[1], "", 1) == 1);
            while (read(alive[0], &byte, 1) != 0)
                continue;
            _exit(0);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
    }
}

static void *fork_for_ever(void *unused)
{
    for (;;) {
        pid_t child = fork();
        if (child == 0) {
            usleep(3000);
            _exit(0);
        }
        await(child);
    }
    return unused;
}

static void forking(long unused)
{
    pthread_t thread;
    run_thread(fork_for_ever, unused, 0, &thread);
}

/* Goes on with the remaining steps in a new image; with 1, without the agent. */
static void exec_rest(long bare)
{
    char path[PATH_MAX] = "";
    CHECK(readlink("/proc/self/exe", path, sizeof(path) - 1) > 0);
    if (bare)
        unsetenv("LD_PRELOAD");
    next_step[-1] = path;
    execv(path, next_step - 1);
    failed("exec");
}

/* Every descriptor is closed past the agent's hooks, and the numbers go to a pipe. */
static void reuse_descriptors(long milliseconds)
{
    int ends[2];
    char text[8] = "";
    for (int fd = 3; fd < 64; fd++)
        syscall(SYS_close, fd);
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], "mine", 4) == 4);
    first(milliseconds);
    CHECK(read(ends[0], text, sizeof(text)) == 4 && strcmp(text, "mine") == 0);
}

static void close_all(long unused)
{
    (void)unused;
    closefrom(3);
}

static void set_user(long user)
{
    CHECK(setgid(user) == 0 && setuid(user) == 0);
}

static void set_effective_user(long user)
{
    CHECK(seteuid(user) == 0);
}

static void plugin(long milliseconds)
{
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);
    CHECK(library);
    ((void (*)(long))dlsym(library, "plugin_work"))(milliseconds);
    dlclose(library);
}

static void send_signal(long number)
{
    kill(getpid(), (int)number);
    sleep(5);
}

static void pause_step(long unused)
{
    (void)unused;
    CHECK(dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0);
    for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) > 0;)
        continue;
}

static const struct {
    const char *name;
    void (*run)(long number);
} steps[] = {
    {"first", first},
    {"second", second},
    {"warm", warm},
    {"load", load},
    {"threads", threads},
    {"small-stack", small_stack},
    {"descend", descend},
    {"blocker", blocker},
    {"sleep", sleep_beside_blocker},
    {"thread-warm", thread_warm},
    {"thread-load", thread_load},
    {"handler", set_handler},
    {"reset", reset_signal},
    {"errno", keep_errno},
    {"loader", loader},
    {"churn", churn},
    {"big-forks", big_forks},
    {"fork", fork_steps},
    {"exit", leave},
    {"workers", workers},
    {"forking", forking},
    {"exec", exec_rest},
    {"reuse", reuse_descriptors},
    {"closefrom", close_all},
    {"setuid", set_user},
    {"seteuid", set_effective_user},
    {"plugin", plugin},
    {"kill", send_signal},
    {"pause", pause_step},
};

int main(int count, char **arguments)
{
    (void)count;
    for (next_step = arguments + 1; *next_step;) {
        const char *step = *next_step++;
        size_t length = strcspn(step, "="), i = 0;
        while (strlen(steps[i].name) != length || strncmp(steps[i].name, step, length) != 0)
            CHECK(++i < sizeof(steps) / sizeof(*steps));
        steps[i].run(step[length] ? strtol(step + length + 1, NULL, 10) : 0);
    }
    return 0;
}
