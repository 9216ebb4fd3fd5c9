/* The steps of profiled.c that use SIGPROF, or would notice the profiler's. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "profiled_work.h"

static atomic_int handled, finished;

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

static void *do_nothing(void *unused)
{
    return unused;
}

static void *make_threads(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        pthread_t thread;
        run_thread(do_nothing, 0, 0, &thread);
        pthread_join(thread, NULL);
    }
    finished = 1;
    return NULL;
}

/* Prints how many of its sleeps were cut short while another thread made short threads. */
static void short_threads(long count)
{
    pthread_t thread;
    int interrupted = 0;
    finished = 0;
    run_thread(make_threads, count, 0, &thread);
    while (!finished)
        interrupted += usleep(20000) != 0;
    dprintf(STDOUT_FILENO, "%d\n", interrupted);
}

static void raw_block(long unused)
{
    (void)unused;
    unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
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

/* A program may take its timer's signal with no handler. */
static void await_timer(long unused)
{
    (void)unused;
    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    sigprocmask(SIG_BLOCK, &set, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_usec = 1000}}, NULL);
    for (sigset_t pending; sigpending(&pending) == 0 && !sigismember(&pending, SIGPROF);)
        continue;
    CHECK(sigwait(&set, &number) == 0 && number == SIGPROF);
}

static void reset_signal(long ignore)
{
    CHECK(signal(SIGPROF, ignore ? SIG_IGN : SIG_DFL) == SIG_DFL);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0);
}

static void keep_errno(long milliseconds)
{
    double end = cpu_milliseconds() + (double)milliseconds;
    while (cpu_milliseconds() < end) {
        errno = EINTR;
        for (int i = 0; i < 20000000; i++)
            CHECK(*(volatile int *)&errno == EINTR);
    }
}
