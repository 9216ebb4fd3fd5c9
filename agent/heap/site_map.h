/* A thread's sites, by the hash of their stack and size class. */
#pragma once

#include "heap/sites.h"

struct site_map_entry {
    uint32_t key_low, key_high;
    uint32_t site;
};

struct site_map {
    struct site_map_entry *entries;
    unsigned bits;
    size_t used;
};

/* Makes sure of a free place for one more key. */
bool site_map_make_room(struct site_map *map);

/* The place that holds a key, or else the free one for it. The map must not be without room. */
ALWAYS_INLINE struct site_map_entry *site_map_place(const struct site_map *map, uint64_t key)
{
    size_t mask = ((size_t)1 << map->bits) - 1;
    for (size_t i = key >> (64 - map->bits);; i = (i + 1) & mask) {
        struct site_map_entry *entry = &map->entries[i];
        if (((uint64_t)entry->key_high << 32 | entry->key_low) == key || entry->site == SITE_NONE)
            return entry;
    }
}

static inline void site_map_add(struct site_map *map, uint64_t key, uint32_t site)
{
    *site_map_place(map, key) = (struct site_map_entry){(uint32_t)key, key >> 32, site};
    map->used++;
}
