/* A thread's memory of the stacks that it allocates from most: recognising one needs no walk.
 *
 * The first entry to try is found by the hook's frame, its return address and the size class. It
 * holds a proof and the site to charge. Where the proof fails, the failed check and the value found
 * there lead to another entry, whose proof goes on from that point. So the entries form a tree that
 * branches where stacks differ, and no slot is read twice. When memory runs out, all is forgotten.
 *
 * A hit costs as much as it has instructions, so each one here has been counted.
 */
#pragma once

#include "heap/arch.h"
#include "heap/rules.h"
#include "heap/walk.h"

enum { MEMO_PLACE_BITS = 12, MEMO_WORDS = 1 << 16, MEMO_MISSED = 256, MEMO_AFTER = 3 };

struct memo_key {
    uint64_t where, what;
};

/* A check of proof.h, made smaller. */
struct __attribute__((packed)) memo_check {
    uint32_t value;
    uint16_t slot; /* in words, from the hook's frame */
};

struct memo_entry {
    struct memo_key key;
    struct site *site;
    uint32_t site_id;
    uint16_t skipped; /* checks of the whole proof that earlier entries have made */
    uint16_t count;
    struct memo_check checks[]; /* the last is made first */
};

/* How far a search came, and so where a new entry belongs. */
struct memo_miss {
    struct memo_key key;
    const struct memo_entry *entry;  /* whose proof failed last, or NULL */
    const struct memo_check *failed; /* in that entry */
};

struct memo {
    uint16_t places[1 << MEMO_PLACE_BITS]; /* offsets into `words`; at 0 is an empty entry */
    uint32_t used;
    uint32_t missed[MEMO_MISSED]; /* recent sites, each with the number of its misses */
    uint64_t words[MEMO_WORDS];
};

/* The size must not be 0. */
ALWAYS_INLINE struct memo_key memo_first_key(struct caller caller, size_t size)
{
    uint64_t generation = atomic_load_explicit(&rules_generation, memory_order_relaxed);
    return (struct memo_key){(uintptr_t)caller.frame * 8 + arch_magnitude((size - 1) | 7),
                             caller.frame[1] + generation};
}

ALWAYS_INLINE uint32_t memo_read(const struct memo_check *check, struct caller caller)
{
    return *(const half_slot *)&caller.frame[check->slot];
}

/* Checks don't lie on a stack, so this is never a first key. */
ALWAYS_INLINE struct memo_key memo_next_key(const struct memo_check *failed, struct caller caller)
{
    return (struct memo_key){(uintptr_t)failed * 8, memo_read(failed, caller)};
}

ALWAYS_INLINE size_t memo_place(struct memo_key key)
{
    return (uint32_t)(key.where + key.what) * 0x9e3779b1U >> (32 - MEMO_PLACE_BITS);
}

/* Returns NULL if there is none. */
ALWAYS_INLINE const struct memo_entry *memo_entry_for(const struct memo *memo, struct memo_key key)
{
    const struct memo_entry *entry = (const void *)&memo->words[memo->places[memo_place(key)]];
    return LIKELY(entry->key.where == key.where && entry->key.what == key.what) ? entry : NULL;
}

#define MEMO_CHECK(n)                                                   \
    case (n) + 1:                                                       \
        if (UNLIKELY(memo_read(&checks[n], caller) != checks[n].value)) \
            return &checks[n];                                          \
        __attribute__((fallthrough))
#define MEMO_CHECK_4(n)  \
    MEMO_CHECK((n) + 3); \
    MEMO_CHECK((n) + 2); \
    MEMO_CHECK((n) + 1); \
    MEMO_CHECK(n)
#define MEMO_CHECK_16(n)    \
    MEMO_CHECK_4((n) + 12); \
    MEMO_CHECK_4((n) + 8);  \
    MEMO_CHECK_4((n) + 4);  \
    MEMO_CHECK_4(n)

/* Returns the first check that doesn't hold, or NULL. One jump into the unrolled checks takes the
 * place of a loop's counting, and of padding. */
ALWAYS_INLINE const struct memo_check *memo_prove(const struct memo_entry *entry,
                                                  struct caller caller)
{
    const struct memo_check *checks = entry->checks;
    switch (entry->count) {
    default:
        for (const struct memo_check *check = &checks[entry->count]; check-- > &checks[48];)
            if (UNLIKELY(memo_read(check, caller) != check->value))
                return check;
        __attribute__((fallthrough));
        MEMO_CHECK_16(32);
        MEMO_CHECK_16(16);
        MEMO_CHECK_16(0);
    case 0:
        return NULL;
    }
}

/* Goes on from a failed check. Returns NULL on a miss, and leaves how far it came. */
ALWAYS_INLINE const struct memo_entry *memo_find_next(const struct memo *memo, struct caller caller,
                                                      struct memo_miss *miss)
{
    for (;;) {
        miss->key = memo_next_key(miss->failed, caller);
        const struct memo_entry *entry = memo_entry_for(memo, miss->key);
        const struct memo_check *failed = entry ? memo_prove(entry, caller) : NULL;
        if (!failed)
            return entry;
        miss->entry = entry;
        miss->failed = failed;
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

/* Remembers the walker's stack, which is the caller's. */
void memo_add(struct memo *memo, struct memo_miss miss, const struct walker *walker,
              struct caller caller, uint32_t site);
