/* What a timeline can get wrong: a wait through many phases, a spike of the heap between two
 * readings, a few allocations in a long phase, and a child that shares its parent's memory. */
#include <profctl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { ROUNDS = 6, ROUND_MICROSECONDS = 70000, MEBIBYTE = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept, *volatile passing;
static volatile unsigned sink;

static void *wait_for_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

KEEP static void allocate_briefly(size_t size)
{
    passing = malloc(size);
    free(passing);
}

KEEP static void spike(void)
{
    passing = malloc(200UL * MEBIBYTE);
    free(passing);
}

KEEP static void work_in_child(void)
{
    for (int i = 0; i < 1000; i++)
        allocate_briefly(100);
    for (int i = 0; i < 20000000; i++)
        sink = sink + i;
    usleep(ROUND_MICROSECONDS);
}

int main(void)
{
    kept = memset(malloc(20UL * MEBIBYTE), 1, 20UL * MEBIBYTE);
    pthread_t waiter;
    pthread_mutex_lock(&lock);
    pthread_create(&waiter, NULL, wait_for_lock, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        usleep(ROUND_MICROSECONDS);
        allocate_briefly(10);
        profctl_dump("round");
    }
    pthread_mutex_unlock(&lock);
    pthread_join(waiter, NULL);

    usleep(ROUND_MICROSECONDS);
    spike();
    usleep(ROUND_MICROSECONDS);
    profctl_dump("spike");

    if (fork() == 0)
        work_in_child();
    else
        wait(NULL);
    return 0;
}
