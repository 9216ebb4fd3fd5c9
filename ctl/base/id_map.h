/* A hash table from 64-bit keys to the positions of things in an array. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

#define NONE UINT32_MAX

struct id_map {
    struct id_slot *slots;
    size_t capacity, count;
};

/* The key's value, which is NONE if the key is new. The pointer lasts until the next such call. */
uint32_t *id_map_slot(struct id_map *map, uint64_t key);

/* The key's value, or NONE. */
uint32_t id_map_get(const struct id_map *map, uint64_t key);

void id_map_free(struct id_map *map);

/* The position in a vector of the key's item. For a new key, appends the last argument first. */
#define FIND_OR_PUSH(vector, map, key, ...)    \
    ({                                         \
        uint32_t *id_ = id_map_slot(map, key); \
        if (*id_ >= (vector).count) {          \
            *id_ = (vector).count;             \
            VECTOR_PUSH(vector, __VA_ARGS__);  \
        }                                      \
        *id_;                                  \
    })

static inline uint64_t id_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* An array of `count` ids, all NONE. */
uint32_t *id_array(size_t count);
