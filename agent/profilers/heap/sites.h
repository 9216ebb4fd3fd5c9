/* The counters. A site is one thread's allocations from one stack in one size class.
 *
 * Only its thread writes a site, with plain stores; other threads count their frees beside it.
 * Counters only grow. A dump reads them while the program runs, and subtracts what it saw last.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/compiler.h"

enum { SITE_BITS = 24, SITES_MAX = 1 << SITE_BITS };
enum { SITE_NONE = 0, SITE_CHUNK = 1 << 15, SITE_BATCH = 256 };

/* What one allocation counts as: itself when exact, and those it stands for when sampled. */
struct weight {
    uint64_t blocks, bytes;
};

struct site {
    _Alignas(64) struct weight allocated;
    struct weight freed;
    uint64_t temporary;
    int64_t held_at_peak; /* holds only if peak_number is the current one; see peak.h */
    uint32_t peak_number;
    uint32_t successor; /* the site that was looked up after this one, the last time */
    uint64_t key;       /* a hash of the stack and the size class */
};

/* The last two count no blocks of the heap's. A mapping's uses only the bytes. */
enum site_kind { SITE_EXACT, SITE_SAMPLED, SITE_MAPPING, SITE_POOL };

/* thread_find_site() takes the kind above the size class. */
enum { SITE_KIND_SHIFT = 8 };

struct site_identity {
    uint32_t stack; /* NODE_NONE while the site is unused */
    uint8_t size_class;
    uint8_t kind;
    bool has_regrowth;
};

struct regrowth {
    uint64_t count, from_bytes, to_bytes;
};

/* See foreign_frees.h. */
struct foreign_frees {
    _Alignas(32) _Atomic uint64_t blocks;
    _Atomic uint64_t bytes, bytes_at_peak;
    _Atomic uint32_t peak_number;
};

struct foreign_batch {
    _Atomic bool has_frees;
    struct mirror *_Atomic mirrors;
};

/* The counters that begin again with each span. */
struct site_counts {
    struct weight allocated;
    uint64_t temporary;
    struct regrowth regrowth;
};

/* Separate arrays, so that the rarely used ones stay untouched and cost no memory. */
struct site_chunk {
    struct site sites[SITE_CHUNK];
    struct site_identity identities[SITE_CHUNK];
    struct foreign_batch foreign_batches[SITE_CHUNK / SITE_BATCH];
    struct foreign_frees foreign_frees[SITE_CHUNK];
    struct regrowth regrowth[SITE_CHUNK];
    struct site_counts before_span[SITE_CHUNK];
};

extern HIDDEN struct site_chunk *site_chunks[SITES_MAX / SITE_CHUNK];
extern HIDDEN uint16_t site_owners[SITES_MAX / SITE_BATCH];

/* The sites of this process are those from sites_first() to before sites_end(). */
void sites_begin(void);
uint32_t sites_first(void);
uint32_t sites_end(void);

/* A child's table has a block of such a site if a signal handler forked while it was counted. */
static inline bool site_is_parents(uint32_t id)
{
    return id < sites_first();
}

/* Gives a thread SITE_BATCH sites, under tables_lock(). Returns the first, or SITE_NONE. */
uint32_t sites_reserve(uint16_t owner);

/* Class N holds the sizes up to 2^N, from 8. */
ALWAYS_INLINE unsigned size_class_of(size_t size)
{
    return (63 ^ __builtin_clzll((size - (size != 0)) | 7)) + 1;
}

ALWAYS_INLINE struct site_chunk *site_chunk(uint32_t id)
{
    return site_chunks[id / SITE_CHUNK];
}

ALWAYS_INLINE struct site *site_at(uint32_t id)
{
    return &site_chunk(id)->sites[id % SITE_CHUNK];
}

ALWAYS_INLINE uint16_t site_owner(uint32_t id)
{
    return site_owners[id / SITE_BATCH];
}

ALWAYS_INLINE struct site_identity *site_identity(uint32_t id)
{
    return &site_chunk(id)->identities[id % SITE_CHUNK];
}
