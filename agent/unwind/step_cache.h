/* The plain steps that the unwinder has read lately, for all threads and without a lock. An entry's
 * two words are written separately, so the first holds the key mixed with the second: a torn entry
 * matches no key. */
#pragma once

#include <stdatomic.h>

#include "unwind/cfi.h"
#include "util/hash.h"

enum { STEP_CACHE_BITS = 13 };

struct step_cache {
    struct {
        _Atomic uint64_t check, step;
    } entries[1 << STEP_CACHE_BITS];
};

union packed_step {
    uint64_t word;
    struct {
        int32_t cfa_offset : 30;
        uint32_t kind : 2;
        int16_t ra_offset, fp_offset;
    };
};

static inline void step_cache_put(struct step_cache *cache, uint64_t key, struct step step)
{
    union packed_step packed = {.cfa_offset = step.cfa_offset,
                                .kind = step.kind,
                                .ra_offset = (int16_t)step.ra_offset,
                                .fp_offset = (int16_t)step.fp_offset};
    if (step.kind == STEP_UNUSUAL || packed.cfa_offset != step.cfa_offset ||
        packed.ra_offset != step.ra_offset || packed.fp_offset != step.fp_offset)
        return;
    size_t place = spread(key, STEP_CACHE_BITS);
    atomic_store_explicit(&cache->entries[place].step, packed.word, memory_order_relaxed);
    atomic_store_explicit(&cache->entries[place].check, key ^ hash_combine(0, packed.word),
                          memory_order_relaxed);
}

/* Gives STEP_UNUSUAL on a miss. */
static inline struct step step_cache_get(const struct step_cache *cache, uint64_t key)
{
    size_t place = spread(key, STEP_CACHE_BITS);
    union packed_step packed = {atomic_load(&cache->entries[place].step)};
    if (atomic_load(&cache->entries[place].check) != (key ^ hash_combine(0, packed.word)))
        return (struct step){.kind = STEP_UNUSUAL};
    return (struct step){packed.cfa_offset, packed.ra_offset, packed.fp_offset, packed.kind};
}
