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
