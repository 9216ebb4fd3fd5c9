/* The live blocks of exact mode: from an address to a site and a size, with no lock and no search.
 *
 * Each stretch of addresses has entries of its own, and only the owner of a block touches the
 * block's entry. A small block has 4 bytes for the 32 in which it starts. A large block has 8 for
 * the 256 in which it starts, and no other large block can start there. Pages of entries become
 * resident only when written, so the table costs at most a sixth of the heap.
 *
 * glibc's blocks lie at least 32 bytes apart. For other allocators the small entries have four
 * planes, chosen by bits 3 and 4 of the address; most of their size classes touch only one or two.
 */
#pragma once

#include "heap/arch.h"
#include "heap/blocks.h"

enum {
    SHADOW_LEAF_BITS = 27,
    SHADOW_SMALL_BITS = 5,
    SHADOW_LARGE_BITS = 8,
    SHADOW_SMALL_COUNT = 1 << (SHADOW_LEAF_BITS - SHADOW_SMALL_BITS),
    SHADOW_LARGE_COUNT = 1 << (SHADOW_LEAF_BITS - SHADOW_LARGE_BITS),
    SHADOW_LARGE_SIZE = 1 << SHADOW_LARGE_BITS,
    SHADOW_HUGE_SIZE = 128 << 10, /* from here on, the size is in a hash table */
};

struct shadow_leaf {
    uint64_t large[SHADOW_LARGE_COUNT]; /* size, address byte, site */
    uint32_t small[];                   /* site, size */
};

struct shadow {
    struct shadow_leaf *_Atomic *leaves;
    uint32_t spreader; /* see shadow_small() */
};

extern HIDDEN struct shadow shadow;

/* Starts with no blocks. Returns false if there is no memory. */
bool shadow_begin(bool blocks_32_apart);

void shadow_forget(void);

/* Returns false if there is no memory. */
bool shadow_put(const void *block, uint32_t site, uint64_t size);

/* Call it before the block is released: after that, its entry may be another thread's. */
struct live_block shadow_take(const void *block);

/* The huge blocks. Use it under heap_lock(). */
const struct block_table *shadow_huge_blocks(void);

/* The parts of those two, for the hooks to inline. */

ALWAYS_INLINE struct shadow_leaf *_Atomic *shadow_leaf_place(uintptr_t address)
{
    return &shadow.leaves[(address >> SHADOW_LEAF_BITS) &
                          ((1 << (ARCH_ADDRESS_BITS - SHADOW_LEAF_BITS)) - 1)];
}

ALWAYS_INLINE struct shadow_leaf *shadow_leaf(uintptr_t address)
{
    return atomic_load_explicit(shadow_leaf_place(address), memory_order_acquire);
}

/* One multiplication shifts the address left and, if there are planes, puts a copy of its bits 3
 * and 4 on top. */
enum { SHADOW_SHIFT = 30 - SHADOW_LEAF_BITS };
#define SHADOW_WITHOUT_PLANES (1U << SHADOW_SHIFT)
#define SHADOW_WITH_PLANES (SHADOW_WITHOUT_PLANES + (1U << (30 - 3)))

ALWAYS_INLINE uint32_t *shadow_small(struct shadow_leaf *leaf, uintptr_t address)
{
    uint32_t spread = (address & ((1 << SHADOW_LEAF_BITS) - 8)) * shadow.spreader;
    return &leaf->small[spread >> (SHADOW_SHIFT + SHADOW_SMALL_BITS)];
}

ALWAYS_INLINE uint64_t *shadow_large(struct shadow_leaf *leaf, uintptr_t address)
{
    return &leaf->large[(address >> SHADOW_LARGE_BITS) % SHADOW_LARGE_COUNT];
}

/* Large entries are atomic because the free of a small, unknown neighbour looks at them too. */
ALWAYS_INLINE void shadow_put_in(struct shadow_leaf *leaf, uintptr_t address, uint32_t site,
                                 uint32_t size)
{
    if (LIKELY(size < SHADOW_LARGE_SIZE))
        *shadow_small(leaf, address) = site << 8 | size;
    else
        __atomic_store_n(shadow_large(leaf, address),
                         (uint64_t)size << 32 | (address & 0xff) << SITE_BITS | site,
                         __ATOMIC_RELAXED);
}

/* A block's entry, found but not yet removed. */
struct shadow_entry {
    uint32_t *small;
    uint64_t *large; /* NULL for a small block */
    uint32_t site;   /* SITE_NONE if the block isn't there */
    uint32_t size;   /* at most SHADOW_HUGE_SIZE */
};

ALWAYS_INLINE struct shadow_entry shadow_small_entry(uint32_t *small)
{
    return (struct shadow_entry){small, NULL, *small >> 8, *small & 0xff};
}

ALWAYS_INLINE struct shadow_entry shadow_large_entry(struct shadow_leaf *leaf, uintptr_t address)
{
    uint64_t *large = shadow_large(leaf, address), entry = __atomic_load_n(large, __ATOMIC_RELAXED);
    bool is_this_block = (uint8_t)(entry >> SITE_BITS) == (uint8_t)address;
    return (struct shadow_entry){NULL, large, is_this_block ? entry % SITES_MAX : SITE_NONE,
                                 entry >> 32};
}

ALWAYS_INLINE struct shadow_entry shadow_find(struct shadow_leaf *leaf, uintptr_t address)
{
    uint32_t *small = shadow_small(leaf, address);
    return LIKELY(*small) ? shadow_small_entry(small) : shadow_large_entry(leaf, address);
}

ALWAYS_INLINE void shadow_remove(struct shadow_entry entry)
{
    if (LIKELY(!entry.large))
        *entry.small = 0;
    else
        __atomic_store_n(entry.large, 0, __ATOMIC_RELAXED);
}
