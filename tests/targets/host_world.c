/* Steps that take liberties with descriptors, threads, limits and libraries. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "host_steps.h"

enum { HIGHEST = 1023, REUSED = 20 };

static void close_all(const char *how)
{
    for (int fd = 3; fd <= HIGHEST; fd++) {
        if (is(how, "close"))
            CHECK(fcntl(fd, F_GETFD) == -1 && fstat(fd, &(struct stat){0}) == -1);
        if (is(how, "close"))
            CHECK(close(fd) == -1 && errno == EBADF);
        if (is(how, "syscall-close"))
            CHECK(syscall(SYS_close, fd) == -1 && errno == EBADF);
        if (is(how, "dup2"))
            CHECK(dup2(STDIN_FILENO, fd) == fd && close(fd) == 0);
        if (is(how, "dup3"))
            CHECK(dup3(STDIN_FILENO, fd, O_CLOEXEC) == fd && close(fd) == 0);
    }
    if (is(how, "closefrom"))
        closefrom(3);
    if (is(how, "close_range"))
        CHECK(close_range(3, ~0U, 0) == 0);
    if (is(how, "unsharing")) {
        int ends[2];
        CHECK(pipe2(ends, O_NONBLOCK) == 0);
        CHECK(close_range(ends[1], ~0U, CLOSE_RANGE_UNSHARE) == 0);
        CHECK(read(ends[0], ends, 1) == 0);
    }
    if (is(how, "syscall-close_range"))
        CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
    if (is(how, "unseen")) {
        void *libc = dlopen("libc.so.6", RTLD_NOW);
        ((void (*)(int))dlsym(libc, "closefrom"))(3);
    }
}

/* Takes low numbers, for a file that nothing may read, write or close. */
static int reused[REUSED];

static void open_files(const char *unused)
{
    (void)unused;
    for (int i = 0; i < REUSED; i++) {
        reused[i] = open("untouched", O_RDWR);
        CHECK(reused[i] >= 0);
    }
}

static void check_files(const char *unused)
{
    (void)unused;
    for (int i = 0; i < REUSED; i++)
        CHECK(lseek(reused[i], 0, SEEK_CUR) == 0);
}

/* Each number that it takes must stay its own, while the agent opens files on another thread. */
static void shuffle_descriptors(const char *unused)
{
    (void)unused;
    struct stat wanted, found;
    CHECK(fstat(STDOUT_FILENO, &wanted) == 0 && fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
    printf("%d\n", getpid());
    for (char byte; read(STDIN_FILENO, &byte, 1) != 1;) {
        CHECK(dup2(STDOUT_FILENO, 3) == 3);
        CHECK(fstat(3, &found) == 0 && found.st_ino == wanted.st_ino);
        CHECK(close(3) == 0);
    }
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The old way to redirect a stream. The agent waits only so long, so a slow round may fail. */
static void reopen_stream(const char *unused)
{
    (void)unused;
    CHECK(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
    int saved = fcntl(STDERR_FILENO, F_DUPFD, REUSED);
    printf("%d\n", getpid());
    for (char byte; read(STDIN_FILENO, &byte, 1) != 1;) {
        usleep(100);
        double start = milliseconds();
        close(STDERR_FILENO);
        usleep(100);
        int reopened = dup(saved);
        bool was_slow = milliseconds() - start > 15;
        if (reopened != STDERR_FILENO)
            CHECK(dup2(saved, STDERR_FILENO) >= 0 && close(reopened) == 0 && was_slow);
    }
}

static void use_up_descriptors(const char *unused)
{
    (void)unused;
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    while (dup(STDIN_FILENO) >= 0)
        continue;
}

static void limit_file_size(const char *bytes)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){number(bytes), number(bytes)}) == 0);
}

static void allocate_in_handler(int signal)
{
    (void)signal;
    allocate("10");
}

/* A signal frame is what makes the agent test memory before it reads it. */
static void unwind_slowly(const char *unused)
{
    (void)unused;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = allocate_in_handler}, NULL);
    raise(SIGALRM);
}

static void say_goodbye(void)
{
    printf("exit handler\n");
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    await_input(NULL);
    allocate("5000");
    return NULL;
}

static void end_main_thread(const char *how)
{
    pthread_t thread;
    CHECK(atexit(say_goodbye) == 0);
    if (is(how, "first"))
        CHECK(pthread_create(&thread, NULL, outlive_main, (void *)pthread_self()) == 0);
    if (is(how, "raw"))
        syscall(SYS_exit, 3);
    pthread_exit(NULL);
}

static void *allocate_briefly(void *argument)
{
    allocate("10");
    return argument;
}

static void run_short_threads(const char *count)
{
    for (long i = number(count); i > 0; i--) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, allocate_briefly, &i) == 0);
        CHECK(pthread_join(thread, &result) == 0 && result == &i);
    }
}

static void expect_unknown(const char *symbol)
{
    CHECK(dlsym(RTLD_DEFAULT, symbol) == NULL);
}

static void print_environment(const char *unused)
{
    (void)unused;
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
}

int main(int count, char **arguments)
{
    static const struct step steps[] = {
        {"close-all", close_all},
        {"open-files", open_files},
        {"check-files", check_files},
        {"shuffle", shuffle_descriptors},
        {"reopen", reopen_stream},
        {"use-up-descriptors", use_up_descriptors},
        {"file-size", limit_file_size},
        {"unwind", unwind_slowly},
        {"end-main", end_main_thread},
        {"threads", run_short_threads},
        {"unknown", expect_unknown},
        {"environment", print_environment},
        {NULL, NULL},
    };
    CHECK(errno == 0 && dlerror() == NULL);
    (void)count;
    return take_steps(arguments, steps);
}
