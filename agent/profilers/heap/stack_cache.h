/* A cache of the stacks that a thread allocates from most. A hit needs no walk.
 *
 * The first entry to try is found by the hook's frame, its return address and the size class. It
 * holds a proof and the site to charge. Where the proof fails, the failed check and the value found
 * there lead to another entry, whose proof goes on from that point. So the entries form a tree that
 * branches where stacks differ, and no slot is read twice. The cache is emptied when it is
 * full, and when a library is unloaded.
 *
 * A hit doesn't stall on memory, so its time follows its instruction count: count before you add.
 */
#pragma once

#include "profilers/heap/sites.h"
#include "unwind/walk.h"
#include "util/arch.h"

enum { CACHE_PLACE_BITS = 12, CACHE_WORDS = 1 << 16, CACHE_MISSED = 256, CACHE_AFTER = 3 };

struct cache_key {
    uint64_t where, what;
};

/* A check of proof.h, made smaller. */
struct __attribute__((packed)) cache_check {
    uint32_t value;
    uint16_t slot; /* in words, from the hook's frame */
};

struct cache_entry {
    struct cache_key key;
    struct site *site;
    uint32_t site_id;
    uint16_t skipped; /* checks of the whole proof that earlier entries have made */
    uint16_t count;
    struct cache_check checks[]; /* the last is made first */
};

/* How far a search came, and so where a new entry belongs. */
struct cache_miss {
    struct cache_key key;
    const struct cache_entry *entry;  /* whose proof failed last, or NULL */
    const struct cache_check *failed; /* in that entry */
};

/* The tag spares a search the cache miss of another key's entry. */
struct cache_place {
    uint16_t tag;
    uint16_t offset; /* into `words`; at 0 is an empty entry */
};

struct stack_cache {
    struct cache_place places[1 << CACHE_PLACE_BITS];
    uint32_t used;
    uint32_t missed[CACHE_MISSED]; /* recent sites, each with the number of its misses */
    uint64_t words[CACHE_WORDS];
};

/* The size must not be 0. */
ALWAYS_INLINE struct cache_key cache_first_key(struct caller caller, size_t size)
{
    return (struct cache_key){(uintptr_t)caller.frame * 8 + arch_magnitude((size - 1) | 7),
                              caller.frame[1]};
}

ALWAYS_INLINE uint32_t cache_read(const struct cache_check *check, struct caller caller)
{
    return *(const half_slot *)&caller.frame[check->slot];
}

/* Built from a check's address, which is never a stack address, so it can't collide with a first
 * key. */
ALWAYS_INLINE struct cache_key cache_next_key(const struct cache_check *failed,
                                              struct caller caller)
{
    return (struct cache_key){(uintptr_t)failed * 8, cache_read(failed, caller)};
}

/* Its high bits pick the place, and its low ones are the tag. */
ALWAYS_INLINE uint32_t cache_hash(struct cache_key key)
{
    return (uint32_t)(key.where + key.what) * 0x9e3779b1U;
}

/* Returns NULL if there is none. */
ALWAYS_INLINE const struct cache_entry *cache_entry_for(const struct stack_cache *cache,
                                                        struct cache_key key)
{
    uint32_t hash = cache_hash(key);
    const struct cache_place *place = &cache->places[hash >> (32 - CACHE_PLACE_BITS)];
    if (UNLIKELY(place->tag != (uint16_t)hash))
        return NULL;
    const struct cache_entry *entry = (const void *)&cache->words[place->offset];
    return LIKELY(entry->key.where == key.where && entry->key.what == key.what) ? entry : NULL;
}

#define CACHE_CHECK(n)                                                   \
    case (n) + 1:                                                        \
        if (UNLIKELY(cache_read(&checks[n], caller) != checks[n].value)) \
            return &checks[n];                                           \
        __attribute__((fallthrough))
#define CACHE_CHECK_4(n)  \
    CACHE_CHECK((n) + 3); \
    CACHE_CHECK((n) + 2); \
    CACHE_CHECK((n) + 1); \
    CACHE_CHECK(n)
#define CACHE_CHECK_16(n)    \
    CACHE_CHECK_4((n) + 12); \
    CACHE_CHECK_4((n) + 8);  \
    CACHE_CHECK_4((n) + 4);  \
    CACHE_CHECK_4(n)

/* Returns the first check that doesn't hold, or NULL. One jump into the unrolled checks takes the
 * place of a loop's counting, and of padding. */
ALWAYS_INLINE const struct cache_check *cache_prove(const struct cache_entry *entry,
                                                    struct caller caller)
{
    const struct cache_check *checks = entry->checks;
    switch (entry->count) {
    default:
        for (const struct cache_check *check = &checks[entry->count]; check-- > &checks[48];)
            if (UNLIKELY(cache_read(check, caller) != check->value))
                return check;
        __attribute__((fallthrough));
        CACHE_CHECK_16(32);
        CACHE_CHECK_16(16);
        CACHE_CHECK_16(0);
    case 0:
        return NULL;
    }
}

/* Returns NULL on a miss, and leaves how far it came. */
ALWAYS_INLINE const struct cache_entry *cache_find(const struct stack_cache *cache,
                                                   struct cache_key first, struct caller caller,
                                                   struct cache_miss *miss)
{
    struct cache_miss search = {.key = first};
    for (const struct cache_entry *entry; LIKELY(entry = cache_entry_for(cache, search.key));) {
        const struct cache_check *failed = cache_prove(entry, caller);
        if (LIKELY(!failed))
            return entry;
        search = (struct cache_miss){cache_next_key(failed, caller), entry, failed};
    }
    *miss = search;
    return NULL;
}

/* Whether a site is missed often enough. Most are not, and would only crowd the processor's cache.
 */
ALWAYS_INLINE bool cache_wants(struct stack_cache *cache, uint32_t site)
{
    uint32_t *missed = &cache->missed[site % CACHE_MISSED];
    *missed = *missed >> 8 == site ? *missed + 1 : site << 8;
    if ((uint8_t)*missed < CACHE_AFTER)
        return false;
    *missed = 0;
    return true;
}

/* Remembers the walker's stack, which is the caller's. */
void cache_add(struct stack_cache *cache, const struct cache_miss *miss,
               const struct walker *walker, struct caller caller, uint32_t site);

/* Empties all places, as when a library is unloaded. Any thread may call it. */
void cache_forget(struct stack_cache *cache);
