#include "profilers/heap/site_map.h"

#include <string.h>

#include "util/pages.h"

enum { FIRST_BITS = 10, PREFETCH_DISTANCE = 16 };

void site_map_clear(struct site_map *map)
{
    if (map->used)
        memset(map->entries, 0, sizeof(*map->entries) << map->bits);
    map->used = 0;
}

void site_map_add(struct site_map *map, uint32_t site)
{
    uint64_t key = site_at(site)->key;
    size_t mask = ((size_t)1 << map->bits) - 1, i = key >> (64 - map->bits);
    while (map->entries[i])
        i = (i + 1) & mask;
    map->entries[i] = site << 8 | (uint8_t)key;
    map->used++;
}

bool site_map_make_room(struct site_map *map)
{
    size_t capacity = map->entries ? (size_t)1 << map->bits : 0;
    if (site_map_has_room(map))
        return true;
    struct site_map grown = {.bits = capacity ? map->bits + 2 : FIRST_BITS};
    grown.entries = pages_map_dense(sizeof(*grown.entries) << grown.bits);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < capacity; i++) {
        __builtin_prefetch(site_at(map->entries[(i + PREFETCH_DISTANCE) & (capacity - 1)] >> 8));
        if (map->entries[i])
            site_map_add(&grown, map->entries[i] >> 8);
    }
    pages_unmap(map->entries, capacity * sizeof(*map->entries));
    *map = grown;
    return true;
}
