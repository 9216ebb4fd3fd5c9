/* Work for the wall profiler: "alone" prints the nanoseconds of an uncontended lock and unlock,
 * "busy" has four threads share a lock, and "asleep" prints the share of a CPU used beside 1,000
 * sleepers. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void start_sleepers(int count)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    for (int i = 0; i < count; i++)
        pthread_create(&thread, &attributes, sleep_for_ever, NULL);
}

static void alone(void)
{
    enum { ROUNDS = 50, PAIRS = 200000 };
    double best = 1;
    start_sleepers(1);
    for (int round = 0; round < ROUNDS; round++) {
        double start = seconds(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < PAIRS; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        double taken = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
        best = taken < best ? taken : best;
    }
    printf("%f\n", best / PAIRS * 1e9);
}

static void work(int rounds)
{
    for (volatile int i = 0; i < rounds; i++)
        continue;
}

static void *contend(void *unused)
{
    for (int i = 0; i < 200000; i++) {
        pthread_mutex_lock(&mutex);
        work(200);
        pthread_mutex_unlock(&mutex);
        work(2000);
    }
    return unused;
}

static void busy(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, contend, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void asleep(void)
{
    start_sleepers(1000);
    sleep(6);
    double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep(4);
    printf("%f\n", (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) / 4);
}

int main(int count, char **arguments)
{
    const char *name = arguments[count - 1];
    (strcmp(name, "alone") == 0 ? alone : strcmp(name, "busy") == 0 ? busy : asleep)();
    return 0;
}
