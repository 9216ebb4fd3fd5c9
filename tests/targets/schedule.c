/* Threads with a known schedule: one busy, one asleep, and two that take turns with a lock.
 *
 * Usage: schedule MILLISECONDS
 * Each thread prints a JSON line with what it measured of itself, which stays true on a machine
 * with no CPU to spare.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TURNS = 2 };

struct role {
    const char *name;
    double (*play)(void); /* returns how long it was blocked */
    pthread_t thread;
};

static double length;

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void spin(double nanoseconds)
{
    for (double end = now(CLOCK_MONOTONIC) + nanoseconds; now(CLOCK_MONOTONIC) < end;)
        continue;
}

static double stay_busy(void)
{
    spin(length);
    return 0;
}

static double stay_asleep(void)
{
    nanosleep(&(struct timespec){(time_t)(length / 1e9), (long)length % 1000000000}, NULL);
    return length;
}

/* A ticket lock, because a plain mutex lets one thread take it again and again. */
static double share_lock(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
    static volatile unsigned next_ticket, serving;
    static double released_at;
    double blocked = 0;
    pthread_mutex_lock(&mutex);
    for (int turn = 0; turn < TURNS; turn++) {
        double asked_at = now(CLOCK_MONOTONIC);
        for (unsigned ticket = next_ticket++; ticket != serving;)
            pthread_cond_wait(&released, &mutex);
        if (released_at > asked_at)
            blocked += released_at - asked_at;
        pthread_mutex_unlock(&mutex);
        spin(length / (2 * TURNS));
        pthread_mutex_lock(&mutex);
        released_at = now(CLOCK_MONOTONIC);
        serving++;
        pthread_cond_broadcast(&released);
    }
    pthread_mutex_unlock(&mutex);
    return blocked;
}

static void *act(void *argument)
{
    const struct role *role = argument;
    double start = now(CLOCK_MONOTONIC);
    pthread_setname_np(pthread_self(), role->name);
    double blocked = role->play();
    printf("{\"name\": \"%s\", \"wall\": %.0f, \"running\": %.0f, \"blocked\": %.0f}\n", role->name,
           now(CLOCK_MONOTONIC) - start, now(CLOCK_THREAD_CPUTIME_ID), blocked);
    return NULL;
}

int main(int argc, char **argv)
{
    struct role roles[] = {
        {.name = "busy", .play = stay_busy},
        {.name = "asleep", .play = stay_asleep},
        {.name = "lock-a", .play = share_lock},
        {.name = "lock-b", .play = share_lock},
    };
    length = 1e6 * (argc > 1 ? strtod(argv[1], NULL) : 1000);
    for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
        pthread_create(&roles[i].thread, NULL, act, &roles[i]);
    for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
        pthread_join(roles[i].thread, NULL);
    return 0;
}
