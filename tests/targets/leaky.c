/* Four rounds of work, each a phase: a small leak, a large cache, and a pool that fills slowly. */
#include <profctl.h>
#include <stdlib.h>
#include <string.h>

#define ROUTINE __attribute__((noinline))

void *volatile kept;

ROUTINE void *xmalloc(size_t size)
{
    return kept = malloc(size);
}

ROUTINE void *take_block(size_t size)
{
    return kept = malloc(size);
}

ROUTINE void lose_session(void)
{
    for (int i = 0; i < 10; i++)
        kept = xmalloc(100); /* the leak */
}

ROUTINE void fill_cache(void)
{
    kept = take_block(1 << 20);
}

ROUTINE void fill_pool(void)
{
    kept = malloc(50000);
}

static inline __attribute__((always_inline)) void scratch(void)
{
    free(kept = malloc(24));
}

ROUTINE void serve(int depth)
{
    if (depth > 0)
        serve(depth - 1);
    for (int i = 0; i < 100; i++)
        scratch();
}

int main(void)
{
    profctl_zero();
    for (int round = 0; round < 4; round++) {
        if (round == 0)
            fill_cache();
        if (round < 2)
            fill_pool();
        lose_session();
        serve(2);
        profctl_dump("round");
    }
    return 0;
}
