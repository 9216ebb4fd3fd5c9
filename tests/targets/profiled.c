/* A program for the control, CPU and callgrind tests. Each argument is a step, NAME or NAME=NUMBER.
 * "pause" prints the pid, and waits for a line on standard input. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
#define CHECK(condition) ((condition) ? (void)0 : failed(#condition))

static char **next_step;
static volatile long sink;
static atomic_int handled, finished;
static atomic_bool ending;

__attribute__((noreturn)) static void failed(const char *what)
{
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void spin(long milliseconds)
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        for (volatile int i = 0; i < 200000; i++)
            continue;
}

NAMED static void first(long milliseconds)
{
    spin(milliseconds);
}

NAMED static void second(long milliseconds)
{
    spin(milliseconds);
}

NAMED static void warm_item(void)
{
    sink += 1;
}

NAMED static void load_item(void)
{
    sink += 2;
}

NAMED static void warm(long count)
{
    for (long i = 0; i < count; i++)
        warm_item();
}

NAMED static void load(long count)
{
    for (long i = 0; i < count; i++)
        load_item();
}

static void run_thread(void *(*body)(void *), long argument, size_t stack, pthread_t *thread)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack)
        pthread_attr_setstacksize(&attributes, stack);
    CHECK(pthread_create(thread, &attributes, body, (void *)argument) == 0);
}

static void *run_first(void *milliseconds)
{
    prctl(PR_SET_NAME, "one");
    first((long)milliseconds);
    return NULL;
}

static void *run_second(void *milliseconds)
{
    prctl(PR_SET_NAME, "two");
    second((long)milliseconds);
    return NULL;
}

/* Two threads in first(), and one for twice as long in second(). */
static void threads(long milliseconds)
{
    pthread_t all[3];
    run_thread(run_first, milliseconds, 0, &all[0]);
    run_thread(run_first, milliseconds, 0, &all[1]);
    run_thread(run_second, 2 * milliseconds, 0, &all[2]);
    for (int i = 0; i < 3; i++)
        pthread_join(all[i], NULL);
}

static void small_stack(long milliseconds)
{
    pthread_t thread;
    run_thread(run_first, milliseconds, PTHREAD_STACK_MIN, &thread);
    pthread_join(thread, NULL);
}

NAMED static void descend(long depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        first(200);
    sink++;
}

static void *run_blocked(void *milliseconds)
{
    sigset_t all, seen;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &seen);
    CHECK(sigismember(&seen, SIGPROF));
    while (!handled)
        usleep(1000);
    second((long)milliseconds);
    finished = 1;
    return NULL;
}

/* Starts a thread that blocks every signal, and waits for "sleep". */
static void blocker(long milliseconds)
{
    pthread_t thread;
    run_thread(run_blocked, milliseconds, 0, &thread);
}

static void sleep_beside_blocker(long unused)
{
    (void)unused;
    for (handled = 1; !finished;)
        CHECK(usleep(20000) == 0);
}

static void raw_block(long unused)
{
    (void)unused;
    unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
}

/* A thread whose frame stays open while it does "warm" and "load" work on request. */
static int orders[2], receipts[2];

NAMED static void *serve(void *unused)
{
    for (long count; read(orders[0], &count, sizeof(count)) > 0;) {
        count < 0 ? warm(-count) : load(count);
        CHECK(write(receipts[1], "", 1) == 1);
    }
    return unused;
}

static void thread_load(long count)
{
    pthread_t thread;
    char receipt;
    if (!orders[1]) {
        CHECK(pipe(orders) == 0 && pipe(receipts) == 0);
        run_thread(serve, 0, 0, &thread);
    }
    CHECK(write(orders[1], &count, sizeof(count)) > 0 && read(receipts[0], &receipt, 1) == 1);
}

static void thread_warm(long count)
{
    thread_load(-count);
}

static void on_sigprof(int number)
{
    (void)number;
    handled++;
}

static void set_handler(long unused)
{
    (void)unused;
    CHECK(signal(SIGPROF, on_sigprof) == SIG_DFL);
}

/* The program's SIGPROF stays pending while it is blocked, and none of the profiler's arrives. */
static void own_signal(long unused)
{
    (void)unused;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGPROF);
    usleep(50000);
    CHECK(handled == 0);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    CHECK(handled == 1);
}

static void own_timer(long unused)
{
    (void)unused;
    struct itimerval old, timer = {.it_value = {.tv_sec = 1000}};
    CHECK(getitimer(ITIMER_PROF, &old) == 0 && !timerisset(&old.it_value));
    CHECK(setitimer(ITIMER_PROF, &timer, &old) == 0 && !timerisset(&old.it_value));
    CHECK(getitimer(ITIMER_PROF, &old) == 0 && old.it_value.tv_sec > 900);
}

static void reset_signal(long ignore)
{
    CHECK(signal(SIGPROF, ignore ? SIG_IGN : SIG_DFL) == SIG_DFL);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0);
}

static void keep_errno(long milliseconds)
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;) {
        errno = EINTR;
        for (int i = 0; i < 200000; i++)
            CHECK(*(volatile int *)&errno == EINTR);
    }
}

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
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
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
    {"raw-block", raw_block},
    {"thread-warm", thread_warm},
    {"thread-load", thread_load},
    {"handler", set_handler},
    {"own-signal", own_signal},
    {"own-timer", own_timer},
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
