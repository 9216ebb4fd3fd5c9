/* Holds 1 GB in ten million blocks, and loses one in 1,000 of them. Usage: big_heap SHAPE, which is
 * "table" (chains of a hash table), "list" (in the order of allocation) or "shuffled" (one list in
 * random order, where each step is a cache miss). Beside a sleeping thread it then allocates,
 * writes all over the heap, and reports its longest pauses when asked. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "longest_gap.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc): on purpose

enum { BLOCKS = 10000000, CHAINS = 1 << 22, LOSE_EVERY = 1000 };

struct block {
    struct block *next;
    uint64_t uses;
    char text[84];
} __attribute__((packed));

static struct block *chains[CHAINS];
static const uintptr_t *inverted;
static void *volatile passing;

static size_t random_below(size_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) % limit;
}

/* Returns addresses inverted, so that they keep nothing. */
static uintptr_t *build(const char *shape)
{
    uintptr_t *all = calloc(BLOCKS, sizeof(*all));
    for (size_t i = 0; i < BLOCKS; i++) {
        size_t place = strcmp(shape, "shuffled") == 0 ? random_below(i + 1) : i;
        all[i] = all[place];
        all[place] = ~(uintptr_t)memset(malloc(sizeof(struct block)), 'x', sizeof(struct block));
    }
    for (size_t i = 0; i < BLOCKS; i++) {
        struct block *block = (struct block *)~all[i];
        struct block **chain = &chains[strcmp(shape, "table") == 0 ? random_below(CHAINS) : 0];
        if (i % LOSE_EVERY != LOSE_EVERY / 2) {
            block->next = *chain;
            *chain = block;
        }
    }
    return all;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void use_heap(void)
{
    size_t i = random_below(BLOCKS / LOSE_EVERY) * LOSE_EVERY;
    ((struct block *)~inverted[i])->uses++;
    passing = malloc(64);
    free(passing);
}

int main(int argc, char **argv)
{
    pthread_t sleeper;
    if (argc != 2 || pthread_create(&sleeper, NULL, sleep_for_ever, NULL) != 0)
        return 2;
    inverted = build(argv[1]);
    report_longest_gaps(use_heap, 1);
}

// NOLINTEND(clang-analyzer-unix.Malloc)
