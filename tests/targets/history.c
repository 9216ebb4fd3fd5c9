/* One commit in a program's history, with seeded noise in its allocations and its CPU time.
 *
 * Usage: history SEED MORE_ALLOCATIONS MORE_TIME
 * With the second set to 1, index_words() adds 5% to all allocations; with the third, rank_pages()
 * adds 30% to all CPU time.
 */
#include <profctl.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

enum { ALLOCATIONS = 10000, MILLISECONDS = 160 };

static void *volatile block;
static volatile unsigned sink;

/* A factor around 1. */
static double noise(double reach)
{
    return 1 + reach * (drand48() + drand48() - 1);
}

static double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define ALLOCATE(count, size)                           \
    for (long left = (long)(count); left > 0; left--) { \
        block = malloc(size);                           \
        free(block);                                    \
    }

#define COMPUTE(milliseconds)                                                         \
    for (double end = cpu_milliseconds() + (milliseconds); cpu_milliseconds() < end;) \
        for (int i = 0; i < 100000; i++)                                              \
    (sink = sink * 31 + i)

KEEP static void read_pages(double count){ALLOCATE(count, 200)}

KEEP static void index_words(double count){ALLOCATE(count, 24)}

KEEP static void match_queries(double milliseconds)
{
    COMPUTE(milliseconds);
}

KEEP static void rank_pages(double milliseconds)
{
    COMPUTE(milliseconds);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    srand48(strtol(argv[1], NULL, 10) * 7919);
    double more_allocations = 0.05 * strtod(argv[2], NULL), more_time = 0.3 * strtod(argv[3], NULL);
    read_pages(ALLOCATIONS * 0.6 * noise(0.02));
    index_words(ALLOCATIONS * (0.4 + more_allocations) * noise(0.02));
    profctl_dump("build");
    double machine = noise(0.1);
    match_queries(MILLISECONDS * 0.6 * machine * noise(0.05));
    rank_pages(MILLISECONDS * (0.4 + more_time) * machine * noise(0.05));
    profctl_dump("search");
    return 0;
}
