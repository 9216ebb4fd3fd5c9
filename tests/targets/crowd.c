/* Many threads.
 *
 * Usage: crowd busy|waking THREADS    they run until standard input ends
 *        crowd short THREADS          one after another, beside one thread called "elder"
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_bool finished;
static void *volatile kept;

static void allocate_a_little(void)
{
    for (int i = 0; i < 100; i++) {
        void *block = malloc(64);
        kept = block;
        free(block);
    }
}

static void *stay_busy(void *unused)
{
    while (!finished)
        allocate_a_little();
    return unused;
}

static void *keep_waking(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (!finished) {
        allocate_a_little();
        usleep(5000);
    }
    return NULL;
}

static void *come_and_go(void *unused)
{
    allocate_a_little();
    return unused;
}

static void run_short_threads(long count)
{
    pthread_t elder;
    pthread_t thread;
    pthread_create(&elder, NULL, keep_waking, "elder");
    for (long i = 0; i < count; i++) {
        pthread_create(&thread, NULL, come_and_go, NULL);
        pthread_join(thread, NULL);
    }
    finished = 1;
    pthread_join(elder, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "short") == 0) {
        run_short_threads(count);
        return 0;
    }
    pthread_t thread;
    for (long i = 0; i < count; i++)
        pthread_create(&thread, NULL, strcmp(argv[1], "busy") == 0 ? stay_busy : keep_waking,
                       "waking");
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
