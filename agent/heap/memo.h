/* A thread's memory of the stacks that it allocates from most: recognising one needs no walk.
 *
 * The first entry to try is found by the hook's frame, its return address and the size class. It
 * holds a proof and the site to charge. Where the proof fails, the failed check and the value found
 * there lead to another entry, whose proof goes on from that point. So the entries form a tree that
 * branches where stacks differ, and no slot is read twice. When memory runs out, all is forgotten.
 */
#pragma once

#include "heap/rules.h"
#include "heap/walk.h"

enum { MEMO_PLACE_BITS = 12, MEMO_WORDS = 1 << 16, MEMO_MISSED = 256, MEMO_AFTER = 3 };

struct memo_key {
    uint64_t where, what;
};

struct memo_entry {
    struct memo_key key;
    uintptr_t anchor;
    struct site *site;
    uint32_t site_id;
    uint16_t skipped; /* checks of the whole proof that earlier entries have made */
    uint16_t count;
    struct check checks[];
};

/* How far a search came, and so where a new entry belongs. */
struct memo_miss {
    struct memo_key key;
    const struct memo_entry *entry; /* whose proof failed last, unless the key is a first key */
};

struct memo {
    struct memo_miss miss;
    uint32_t used;
    uint32_t missed[MEMO_MISSED];          /* recent sites, each with the number of its misses */
    uint16_t places[1 << MEMO_PLACE_BITS]; /* offsets into `words`; at 0 is an empty entry */
    uint64_t words[MEMO_WORDS];
};

/* The low byte of `where` in a key that follows a failed check. No size class is this high. */
enum { MEMO_BRANCH = 0xff };

ALWAYS_INLINE struct memo_key memo_first_key(struct caller caller, unsigned size_class)
{
    uint64_t generation = atomic_load_explicit(&rules_generation, memory_order_relaxed);
    return (struct memo_key){(uintptr_t)caller.frame << 8 | size_class,
                             caller.frame[1] + (generation << 48)};
}

ALWAYS_INLINE size_t memo_place(struct memo_key key)
{
    return spread(key.where ^ key.what, MEMO_PLACE_BITS);
}

ALWAYS_INLINE const struct memo_entry *memo_find(struct memo *memo, struct caller caller,
                                                 unsigned size_class)
{
    struct memo_key key = memo_first_key(caller, size_class);
    for (;;) {
        const struct memo_entry *entry = (const void *)&memo->words[memo->places[memo_place(key)]];
        if (UNLIKELY(entry->key.where != key.where || entry->key.what != key.what)) {
            memo->miss.key = key;
            return NULL;
        }
        const struct check *failed =
            proof_run(entry->checks, entry->checks + entry->count, entry->anchor);
        if (LIKELY(!failed))
            return entry;
        memo->miss.entry = entry;
        key = (struct memo_key){(uintptr_t)failed << 8 | MEMO_BRANCH,
                                *(const volatile half_slot *)(entry->anchor + failed->offset)};
    }
}

/* Whether a site is missed often enough. Most are not, and would only crowd the processor's cache.
 */
ALWAYS_INLINE bool memo_wants(struct memo *memo, uint32_t site)
{
    uint32_t *missed = &memo->missed[site % MEMO_MISSED];
    *missed = *missed >> 8 == site ? *missed + 1 : site << 8;
    if ((uint8_t)*missed < MEMO_AFTER)
        return false;
    *missed = 0;
    return true;
}

/* Remembers the walker's stack, which the last search has missed. */
void memo_add(struct memo *memo, const struct walker *walker, struct site *site, uint32_t site_id);
