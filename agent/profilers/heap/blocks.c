#include "profilers/heap/blocks.h"

#include "util/pages.h"

enum { FIRST_BITS = 7 };

static size_t place_of(const struct block_table *table, const void *address)
{
    size_t mask = ((size_t)1 << table->bits) - 1;
    size_t i = spread((uintptr_t)address, table->bits);
    while (table->entries[i].address && table->entries[i].address != address)
        i = (i + 1) & mask;
    return i;
}

static bool make_room(struct block_table *table)
{
    size_t capacity = table->entries ? (size_t)1 << table->bits : 0;
    if (table->used < capacity / 2)
        return true;
    struct block_table grown = {.bits = capacity ? table->bits + 1 : FIRST_BITS,
                                .used = table->used};
    grown.entries = pages_map_dense(sizeof(*grown.entries) << grown.bits);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < capacity; i++)
        if (table->entries[i].address)
            grown.entries[place_of(&grown, table->entries[i].address)] = table->entries[i];
    pages_unmap(table->entries, capacity * sizeof(*table->entries));
    *table = grown;
    return true;
}

bool blocks_put(struct block_table *table, const void *address, struct live_block block)
{
    if (!make_room(table))
        return false;
    struct block_entry *entry = &table->entries[place_of(table, address)];
    table->used += !entry->address;
    *entry = (struct block_entry){address, block};
    return true;
}

struct live_block blocks_take(struct block_table *table, const void *address)
{
    size_t hole = table->entries ? place_of(table, address) : 0;
    if (!table->entries || !table->entries[hole].address)
        return (struct live_block){0};
    struct live_block block = table->entries[hole].block;

    /* Entries that were pushed past the hole move back, so that no search stops short of them. */
    size_t mask = ((size_t)1 << table->bits) - 1;
    for (size_t i = (hole + 1) & mask; table->entries[i].address; i = (i + 1) & mask) {
        size_t home = spread((uintptr_t)table->entries[i].address, table->bits);
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            table->entries[hole] = table->entries[i];
            hole = i;
        }
    }
    table->entries[hole].address = NULL;
    table->used--;
    return block;
}

struct live_block blocks_find(const struct block_table *table, const void *address)
{
    const struct block_entry *entry =
        table->entries ? &table->entries[place_of(table, address)] : NULL;
    return entry && entry->address ? entry->block : (struct live_block){0};
}
