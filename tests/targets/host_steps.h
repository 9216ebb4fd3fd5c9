/* A program that does what its arguments say, one step after another: "alloc=100 fork ...".
 * Each host_*.c adds a table of steps of its own. A step that goes wrong ends it with status 9. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                  \
    do {                                                                                  \
        if (!(condition)) {                                                               \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, strerror(errno)); \
            _exit(9);                                                                     \
        }                                                                                 \
    } while (0)

struct step {
    const char *name;
    void (*run)(const char *value);
};

static char *program, **next_step;
static void *volatile sink;

static long number(const char *value)
{
    return strtol(value, NULL, 10);
}

static int is(const char *value, const char *word)
{
    return strcmp(value, word) == 0;
}

__attribute__((noinline)) static void allocate(const char *count)
{
    for (long i = number(count); i > 0; i--) {
        void *volatile block = malloc(100);
        free(block);
    }
}

static void hold(const char *megabytes)
{
    for (long i = number(megabytes) * 16; i > 0; i--)
        sink = malloc(1 << 16);
}

static void spin(const char *milliseconds)
{
    clock_t end = clock() + number(milliseconds) * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static inline void *churn(void *unused)
{
    for (size_t size = 1;; size = size % 100000 + 37) {
        void *volatile block = malloc(size);
        free(block);
    }
    return unused;
}

/* Prints its pid, and waits for a byte of input. */
static void await_input(const char *unused)
{
    (void)unused;
    char line[16];
    int length = snprintf(line, sizeof(line), "%d\n", getpid());
    CHECK(write(STDOUT_FILENO, line, length) == length);
    CHECK(read(STDIN_FILENO, line, 1) == 1);
}

/* The child takes the steps up to "parent" and exits; the parent takes those after it. */
static void split(const char *unused)
{
    (void)unused;
    pid_t child = fork();
    CHECK(child >= 0);
    while (child > 0 && !is(*next_step++, "parent"))
        continue;
}

static void end_child(const char *unused)
{
    (void)unused;
    exit(0);
}

static void await_children(const char *unused)
{
    (void)unused;
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static const struct step common_steps[] = {
    {"alloc", allocate}, {"hold", hold},        {"spin", spin},           {"pause", await_input},
    {"fork", split},     {"parent", end_child}, {"wait", await_children}, {NULL, NULL},
};

static const struct step *find_step(const struct step *step, const char *word, size_t length)
{
    while (step->name && (strlen(step->name) != length || strncmp(step->name, word, length) != 0))
        step++;
    return step->name ? step : NULL;
}

static int take_steps(char **arguments, const struct step *own_steps)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    program = arguments[0];
    for (next_step = arguments + 1; *next_step;) {
        const char *word = *next_step++;
        size_t length = strcspn(word, "=");
        const struct step *step = find_step(own_steps, word, length);
        step = step ? step : find_step(common_steps, word, length);
        CHECK(step);
        step->run(word + length + (word[length] != '\0'));
    }
    return 0;
}
