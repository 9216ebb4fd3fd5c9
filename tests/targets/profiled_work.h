/* The steps of profiled.c that do a known amount of work, under known names. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))
#define CHECK(condition) ((condition) ? (void)0 : failed(#condition))

static volatile long sink;

__attribute__((noreturn)) static void failed(const char *what)
{
    fprintf(stderr, "failed: %s\n", what); // NOLINT(bugprone-signal-handler): the test has failed
    _exit(1);
}

static double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Reading the clock lets the scheduler switch, and on a busy machine a thread that reads it often
 * can run between the kernel's ticks without ever meeting one. So each stretch aims at a third of
 * the time that is left. */
static inline __attribute__((always_inline)) void spin(long milliseconds)
{
    enum { ROUNDS_MIN = 1000000 };
    double start = cpu_milliseconds(), spent = 0;
    for (long rounds = ROUNDS_MIN, done = 0; spent < (double)milliseconds;) {
        for (volatile long i = 0; i < rounds; i++)
            continue;
        done += rounds;
        spent = cpu_milliseconds() - start;
        rounds = ROUNDS_MIN + (long)((double)done / spent * ((double)milliseconds - spent) / 3);
    }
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
static inline void threads(long milliseconds)
{
    pthread_t all[3];
    run_thread(run_first, milliseconds, 0, &all[0]);
    run_thread(run_first, milliseconds, 0, &all[1]);
    run_thread(run_second, 2 * milliseconds, 0, &all[2]);
    for (int i = 0; i < 3; i++)
        pthread_join(all[i], NULL);
}

static inline void small_stack(long milliseconds)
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

static inline void thread_warm(long count)
{
    thread_load(-count);
}
