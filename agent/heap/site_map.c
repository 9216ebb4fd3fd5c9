#include "heap/site_map.h"

#include "base/pages.h"

enum { FIRST_BITS = 8 };

bool site_map_make_room(struct site_map *map)
{
    size_t capacity = map->entries ? (size_t)1 << map->bits : 0;
    if (map->used < capacity / 8 * 5)
        return true;
    struct site_map grown = {.bits = capacity ? map->bits + 1 : FIRST_BITS};
    grown.entries = pages_map_dense(sizeof(*grown.entries) << grown.bits);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < capacity; i++) {
        const struct site_map_entry *entry = &map->entries[i];
        if (entry->site != SITE_NONE)
            site_map_add(&grown, (uint64_t)entry->key_high << 32 | entry->key_low, entry->site);
    }
    pages_unmap(map->entries, capacity * sizeof(*map->entries));
    *map = grown;
    return true;
}
