/* Threads whose every allocation is known. Each function shows one way to allocate or to free.
 * Usage: heap_known THREADS ROUNDS */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline, noipa)) static

enum { THREADS_MAX = 64 };

static long rounds;
static volatile size_t too_much = SIZE_MAX / 2;

KEPT void *use(void *block)
{
    return block;
}

KEPT void temporaries(void)
{
    free(use(malloc(24)));
}

KEPT void overlapping(void)
{
    void *first = use(malloc(100));
    void *second = use(calloc(10, 30));
    free(first);
    free(second);
}

KEPT void regrowing(void)
{
    void *block = use(malloc(16));
    block = use(realloc(block, 32));
    free(use(reallocarray(block, 100, 10)));
}

KEPT void aligned(void)
{
    void *block;
    if (posix_memalign(&block, 64, 10) == 0)
        free(use(block));
    free(use(aligned_alloc(64, 128)));
    free(use(memalign(256, 1000)));
    free(use(valloc(5000)));
}

KEPT void empty(void)
{
    free(use(malloc(0))); // NOLINT(clang-analyzer-optin.portability.UnixAPI): the case under test
    free(use(NULL));
}

KEPT void failing(void)
{
    void *block = use(malloc(40));
    errno = 0;
    if (use(malloc(too_much)) || errno != ENOMEM || use(calloc(too_much, 4)) ||
        use(realloc(use(block), too_much)))
        abort();
    errno = EDOM;
    free(block); // NOLINT(clang-analyzer-unix.Malloc): the realloc failed
    if (errno != EDOM)
        abort();
}

KEPT void huge(void)
{
    free(use(malloc(3 << 20)));
}

KEPT void *leaking(void)
{
    return use(malloc(56));
}

KEPT void **handed_over(void **list)
{
    void **link = use(malloc(72));
    *link = list;
    return link;
}

static void *work(void *unused)
{
    void **list = unused;
    for (long i = 0; i < rounds; i++) {
        temporaries();
        overlapping();
        regrowing();
        aligned();
        empty();
        leaking(); // NOLINT(clang-analyzer-unix.Malloc): the leak under test
        list = handed_over(list);
    }
    failing();
    huge();
    return list;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS_MAX];
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > THREADS_MAX)
        return 2;
    rounds = strtol(argv[2], NULL, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long i = 0; i < count; i++) {
        void *list;
        pthread_join(threads[i], &list);
        while (list) {
            void *next = *(void **)list;
            free(list);
            list = next;
        }
    }
    return 0;
}
