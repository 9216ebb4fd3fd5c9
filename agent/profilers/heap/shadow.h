/* The live blocks of exact mode: from an address to a site and a size, with no lock and no search.
 *
 * Each stretch of addresses has entries of its own, and only the owner of a block touches the
 * block's entry. A small block has 4 bytes for the 32 in which it starts. A medium block has 8 for
 * the 256 in which it starts, and a large one 8 for the 2,048: no other block of its kind can start
 * there. Pages of entries become resident only when written, so the table costs at most a sixth of
 * the heap.
 *
 * glibc's blocks lie at least 32 bytes apart. For other allocators the small entries have four
 * planes, chosen by bits 3 and 4 of the address; most of their size classes touch only one or two.
 */
#pragma once

#include "profilers/heap/blocks.h"
#include "util/pages.h"

enum {
    SHADOW_LEAF_BITS = 27,
    SHADOW_SMALL_BITS = 5,
    SHADOW_MEDIUM_BITS = 8,
    SHADOW_LARGE_BITS = 11,
    SHADOW_SMALL_COUNT = 1 << (SHADOW_LEAF_BITS - SHADOW_SMALL_BITS),
    SHADOW_MEDIUM_COUNT = 1 << (SHADOW_LEAF_BITS - SHADOW_MEDIUM_BITS),
    SHADOW_LARGE_COUNT = 1 << (SHADOW_LEAF_BITS - SHADOW_LARGE_BITS),
    SHADOW_MEDIUM_SIZE = 1 << SHADOW_MEDIUM_BITS,
    SHADOW_LARGE_SIZE = 1 << SHADOW_LARGE_BITS,
    SHADOW_HUGE_SIZE = 128 << 10, /* from here on, the size is in a hash table */
};

/* A wide entry holds a size, the address's offset within SHADOW_LARGE_SIZE, and a site. */
enum { SHADOW_SIZE_SHIFT = SHADOW_LARGE_BITS + SITE_BITS };

struct shadow_leaf {
    uint64_t medium[SHADOW_MEDIUM_COUNT];
    union {
        uint64_t large[SHADOW_LARGE_COUNT];
        char up_to_a_huge_page[HUGE_PAGE_SIZE];
    };
    uint32_t small[]; /* site, size */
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

/* Call it now and then as the heap grows, for a block that is in the table. */
void shadow_prepare_for_growth(uintptr_t address);

/* Call it before the block is released: after that, its entry may be another thread's. */
struct live_block shadow_take(const void *block);

/* Whether a fork copies the table, which it doesn't by default. Use it under tables_lock(). */
void shadow_copy_on_fork(bool copies);

/* Visits the blocks nearly in the order of their addresses. Nothing may change meanwhile. Without
 * planes, a small block's address is rounded down to a multiple of 32. */
typedef void shadow_visitor(uintptr_t address, struct live_block block, void *context);
void shadow_each(shadow_visitor *visit, void *context);

/* The huge blocks. Use it under tables_lock(). */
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

ALWAYS_INLINE uint64_t *shadow_medium(struct shadow_leaf *leaf, uintptr_t address)
{
    return &leaf->medium[(address >> SHADOW_MEDIUM_BITS) % SHADOW_MEDIUM_COUNT];
}

ALWAYS_INLINE uint64_t *shadow_large(struct shadow_leaf *leaf, uintptr_t address)
{
    return &leaf->large[(address >> SHADOW_LARGE_BITS) % SHADOW_LARGE_COUNT];
}

/* Wide entries are atomic because the free of a neighbour may look at them too. */
ALWAYS_INLINE void shadow_put_in(struct shadow_leaf *leaf, uintptr_t address, uint32_t site,
                                 uint32_t size)
{
    if (LIKELY(size < SHADOW_MEDIUM_SIZE)) {
        *shadow_small(leaf, address) = site << 8 | size;
        return;
    }
    uint64_t entry =
        (uint64_t)size << SHADOW_SIZE_SHIFT | address % SHADOW_LARGE_SIZE << SITE_BITS | site;
    __atomic_store_n(size < SHADOW_LARGE_SIZE ? shadow_medium(leaf, address)
                                              : shadow_large(leaf, address),
                     entry, __ATOMIC_RELAXED);
}

/* A block's entry, found but not yet removed. */
struct shadow_entry {
    uint32_t *small;
    uint64_t *wide; /* NULL for a small block */
    uint32_t site;  /* SITE_NONE if the block isn't there */
    uint32_t size;  /* at most SHADOW_HUGE_SIZE */
};

ALWAYS_INLINE struct shadow_entry shadow_small_entry(uint32_t *small)
{
    return (struct shadow_entry){small, NULL, *small >> 8, *small & 0xff};
}

ALWAYS_INLINE struct shadow_entry shadow_entry_in(uint64_t *wide, uintptr_t address)
{
    uint64_t entry = __atomic_load_n(wide, __ATOMIC_RELAXED);
    bool is_this_block = (entry >> SITE_BITS) % SHADOW_LARGE_SIZE == address % SHADOW_LARGE_SIZE;
    return (struct shadow_entry){NULL, wide, is_this_block ? entry % SITES_MAX : SITE_NONE,
                                 entry >> SHADOW_SIZE_SHIFT};
}

ALWAYS_INLINE struct shadow_entry shadow_wide_entry(struct shadow_leaf *leaf, uintptr_t address)
{
    struct shadow_entry medium = shadow_entry_in(shadow_medium(leaf, address), address);
    return medium.site != SITE_NONE ? medium
                                    : shadow_entry_in(shadow_large(leaf, address), address);
}

ALWAYS_INLINE struct shadow_entry shadow_find(struct shadow_leaf *leaf, uintptr_t address)
{
    uint32_t *small = shadow_small(leaf, address);
    return LIKELY(*small) ? shadow_small_entry(small) : shadow_wide_entry(leaf, address);
}

ALWAYS_INLINE void shadow_remove(struct shadow_entry entry)
{
    if (LIKELY(entry.small))
        *entry.small = 0;
    else
        __atomic_store_n(entry.wide, 0, __ATOMIC_RELAXED);
}
