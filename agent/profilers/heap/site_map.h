/* A thread's sites, by their key. An entry is only a site's number and a byte of its key, since the
 * time of a search is that of its cache misses, and the site itself is needed next anyway. */
#pragma once

#include "profilers/heap/sites.h"

struct site_map {
    uint32_t *entries;
    unsigned bits;
    size_t used;
};

ALWAYS_INLINE bool site_map_has_room(const struct site_map *map)
{
    return map->entries && map->used < ((size_t)5 << map->bits) / 8;
}

/* Makes sure of a free place for one more site. A map must have had room once to be searched. */
bool site_map_make_room(struct site_map *map);

void site_map_clear(struct site_map *map);
void site_map_add(struct site_map *map, uint32_t site);

/* Returns SITE_NONE if it isn't there. */
ALWAYS_INLINE uint32_t site_map_find(const struct site_map *map, uint64_t key)
{
    size_t mask = ((size_t)1 << map->bits) - 1;
    for (size_t i = key >> (64 - map->bits);; i = (i + 1) & mask) {
        uint32_t entry = map->entries[i], site = entry >> 8;
        if (site == SITE_NONE || ((uint8_t)entry == (uint8_t)key && site_at(site)->key == key))
            return site;
    }
}
