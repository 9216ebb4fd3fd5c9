#include "profilers/heap/stack_cache.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), EMPTY_WORDS = sizeof(struct cache_entry) / WORD };

static uintptr_t slot_of(const struct check *check, struct caller caller)
{
    return ((uintptr_t)check->slot - (uintptr_t)caller.frame) / WORD;
}

/* The checks that the search has made already. Two proofs of the same inner frames are alike but
 * for one saved frame pointer, which only some outer frames need; then the new one starts over. */
static size_t checks_made(const struct cache_miss *miss, const struct walker *walker,
                          struct caller caller)
{
    const struct cache_entry *entry = miss->entry;
    if (!entry)
        return 0;
    size_t made = entry->skipped + entry->count - (miss->failed - entry->checks);
    bool alike = made <= (size_t)(&walker->checks[CHECKS_MAX] - walker->first_check) &&
                 slot_of(&walker->first_check[made - 1], caller) == miss->failed->slot;
    return alike ? made : 0;
}

void cache_forget(struct stack_cache *cache)
{
    memset(cache->places, 0, sizeof(cache->places));
}

void cache_add(struct stack_cache *cache, const struct cache_miss *miss,
               const struct walker *walker, struct caller caller, uint32_t site)
{
    size_t skipped = checks_made(miss, walker, caller);
    const struct check *first = walker->first_check + skipped, *end = walk_proof_end(walker);
    size_t count = first < end ? end - first : 0;
    size_t start = EMPTY_WORDS + cache->used;
    size_t words = EMPTY_WORDS + (count * sizeof(struct cache_check) + WORD - 1) / WORD;
    if (start + words > CACHE_WORDS) {
        cache_forget(cache);
        cache->used = 0;
        return;
    }
    struct cache_entry *entry = (struct cache_entry *)&cache->words[start];
    *entry = (struct cache_entry){miss->key, site_at(site), site, skipped, count};
    for (size_t i = 0; i < count; i++) {
        const struct check *check = end - 1 - i;
        uintptr_t slot = slot_of(check, caller);
        if (slot > UINT16_MAX || (uintptr_t)check->slot % WORD != 0)
            return;
        entry->checks[i] = (struct cache_check){check->value, slot};
    }
    cache->used += words;
    atomic_signal_fence(memory_order_seq_cst); /* a signal handler may jump away in between */
    uint32_t hash = cache_hash(entry->key);
    cache->places[hash >> (32 - CACHE_PLACE_BITS)] = (struct cache_place){hash, start};
}
