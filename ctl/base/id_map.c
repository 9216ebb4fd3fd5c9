#include "base/id_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Packed into 12 bytes, since a big profile has millions. A slot whose
 * value is NONE is free. */
struct id_slot {
    uint32_t high, low, value;
};

static struct id_slot *find_slot(const struct id_map *map, uint64_t key)
{
    uint64_t hash = (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t at = hash >> 32;; at++) {
        struct id_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->value == NONE || id_pair(slot->high, slot->low) == key)
            return slot;
    }
}

static void grow(struct id_map *map)
{
    struct id_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->slots = xreallocarray(NULL, map->capacity, sizeof(*map->slots));
    memset(map->slots, 0xff, map->capacity * sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value != NONE)
            *find_slot(map, id_pair(old.slots[i].high, old.slots[i].low)) = old.slots[i];
    free(old.slots);
}

uint32_t *id_map_slot(struct id_map *map, uint64_t key)
{
    if (3 * map->count >= 2 * map->capacity)
        grow(map);
    struct id_slot *slot = find_slot(map, key);
    if (slot->value == NONE) {
        slot->high = key >> 32;
        slot->low = key;
        map->count++;
    }
    return &slot->value;
}

uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
    return map->capacity ? find_slot(map, key)->value : NONE;
}

void id_map_free(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}

uint32_t *id_array(size_t count)
{
    uint32_t *ids = xreallocarray(NULL, count, sizeof(*ids));
    return memset(ids, 0xff, count * sizeof(*ids));
}
