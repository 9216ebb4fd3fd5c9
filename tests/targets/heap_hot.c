/* Allocates often enough for the tracker's faster ways to take over. Each line of the input is a
 * command and a count, and is answered with an empty line. */
#include <alloca.h>
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa)) static
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

enum { HELD = 20000, MIRROR_AFTER = 4096, THREADS_KEPT_APART = 256 };

FRAME void leaf(size_t size)
{
    void *block = malloc(size);
    KEEP(block);
    free(block);
    KEEP(0);
}

FRAME void descend(int depth, size_t size)
{
    if (depth > 0)
        descend(depth - 1, size);
    else
        leaf(size);
    KEEP(0);
}

/* The stacks of these differ in nothing but two return addresses, far from malloc. */
#define TWIN(name)               \
    FRAME void name(size_t size) \
    {                            \
        descend(20, size);       \
        KEEP(0);                 \
    }
TWIN(left)
TWIN(right)
TWIN(rare)

/* Frames of changing sizes, which add up to the same. */
FRAME void inner_variable(size_t bytes)
{
    KEEP(alloca(bytes));
    leaf(1);
    KEEP(0);
}

FRAME void outer_variable(size_t bytes)
{
    KEEP(alloca(bytes));
    inner_variable(256 - bytes);
    KEEP(0);
}

FRAME void refused(size_t size)
{
    leaf(size);
    KEEP(0);
}

static void stacks(long count)
{
    static const size_t sizes[] = {0, 1, 8, 9, 255, 256, 257, 2047, 2048, 131071, 131072};
    for (long i = 0; i < count; i++) {
        for (size_t j = 0; j < sizeof(sizes) / sizeof(*sizes); j++)
            left(sizes[j]);
        right(16);
        outer_variable(16 + i % 3 * 64);
        refused(i % 2 ? 8 : (size_t)-4096);
        if (i % 1000 == 999)
            rare(16);
    }
}

static void *held[HELD];

FRAME void produce(void)
{
    for (int i = 0; i < HELD; i++)
        held[i] = malloc(100);
}

FRAME void spike(void)
{
    leaf(16 << 20);
    KEEP(0);
}

/* The heap is at its highest when a quarter of the blocks is left. */
static void *consume(void *unused)
{
    for (int i = 0; i < HELD - 7; i++) {
        if (i == HELD / 4 * 3)
            spike();
        free(held[i]);
    }
    return unused;
}

static void hand_over(void)
{
    pthread_t thread;
    produce();
    pthread_create(&thread, NULL, consume, NULL);
    pthread_join(thread, NULL);
}

static volatile pid_t last_thread;

static void *allocate_held(void *count)
{
    last_thread = (pid_t)syscall(SYS_gettid);
    for (long i = 0; i < (long)count; i++)
        held[i] = malloc(100);
    return NULL;
}

static void *free_first(void *count)
{
    last_thread = (pid_t)syscall(SYS_gettid);
    free(held[0]);
    for (long i = 0; i < (long)count; i++)
        right(16);
    return NULL;
}

static void run_until_gone(void *(*routine)(void *), long count)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, (void *)count);
    pthread_join(thread, NULL);
    while (syscall(SYS_tgkill, getpid(), last_thread, 0) == 0)
        sched_yield();
}

/* The last thread takes over the record of the one before, with a free that earns a mirror. */
static void take_over(long count)
{
    for (int i = 0; i < THREADS_KEPT_APART; i++)
        run_until_gone(allocate_held, 1);
    run_until_gone(allocate_held, MIRROR_AFTER);
    for (int i = 1; i < MIRROR_AFTER; i++)
        free(held[i]);
    run_until_gone(free_first, count);
}

/* Any system call but read and write ends the program from here on. */
static void free_in_sandbox(long count)
{
    run_until_gone(allocate_held, count);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    for (long i = 0; i < count; i++)
        free(held[i]);
}

static pthread_barrier_t all_done;

static void *join_crowd(void *count)
{
    for (long i = 0; i < (long)count; i++)
        right(16);
    pthread_barrier_wait(&all_done);
    return NULL;
}

/* More threads at once than there are pages for their code. */
static void crowd(long count)
{
    pthread_t threads[300];
    size_t size = sizeof(threads) / sizeof(*threads);
    pthread_barrier_init(&all_done, NULL, size);
    for (size_t i = 0; i < size; i++)
        pthread_create(&threads[i], NULL, join_crowd, (void *)count);
    for (size_t i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
}

/* Libraries that take turns at one address have the same return addresses. */
static void call_plugin(const char *path, long count)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*run)(long) = (void (*)(long))dlsym(library, "run");
    run(count);
    dlclose(library);
}

int main(void)
{
    char line[4096];
    for (;;) {
        puts("");
        fflush(stdout);
        if (!fgets(line, sizeof(line), stdin))
            return 0;
        char *rest = line, *command = strsep(&rest, " ");
        long count = strtol(rest, NULL, 10);
        if (strcmp(command, "stacks") == 0)
            stacks(count);
        else if (strcmp(command, "hand-over") == 0)
            hand_over();
        else if (strcmp(command, "take-over") == 0)
            take_over(count);
        else if (strcmp(command, "crowd") == 0)
            crowd(count);
        else if (strcmp(command, "sandbox") == 0)
            free_in_sandbox(count);
        else
            call_plugin(command, count);
    }
}
