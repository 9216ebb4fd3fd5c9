/* A hash table of live blocks, for those too sparse for the shadow table or that would collide in
 * it: sampled blocks, huge ones, and those of the program's own pools. It has no lock of its own.
 */
#pragma once

#include "profilers/heap/account.h"

struct block_entry {
    const void *address;
    struct live_block block;
};

/* Zero it to begin with. */
struct block_table {
    struct block_entry *entries;
    unsigned bits;
    size_t used;
};

/* Replaces an entry for the same address. Returns false if there is no memory. */
bool blocks_put(struct block_table *table, const void *address, struct live_block block);

struct live_block blocks_take(struct block_table *table, const void *address);
struct live_block blocks_find(const struct block_table *table, const void *address);
