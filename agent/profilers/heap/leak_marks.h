/* Marking the live blocks that can be reached from roots. It runs in a copy of the process.
 *
 * Any aligned word that points into a block keeps it. Marks spread breadth first, so that a block's
 * holder is the nearest of the roots that were added before.
 *
 * Following pointers through the heap itself would wait for several cache misses a block. So the
 * heap is read once, in the order of its addresses, into a small graph, and marks spread in that.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profilers/heap/sites.h"

enum holder_kind {
    HELD_BY_NOTHING,
    HELD_BY_GLOBAL,
    HELD_BY_THREAD,
    HELD_BY_MAPPING,
    HELD_BY_UNTRACKED
};

struct holder {
    uint64_t kind : 8;
    uint64_t which : 56; /* a global's address, or a thread's id */
};

struct marked_block {
    uintptr_t start;
    uint64_t size : 64 - SITE_BITS - 1;
    uint64_t is_vague : 1; /* it may begin 16 bytes later */
    uint64_t site : SITE_BITS;
};

/* A link is 1 more than the number of a block that this one points to, or 0 for none. */
struct node {
    uint32_t holder; /* an index in `holders`, or 0 while it isn't reached */
    uint32_t first;
    uint32_t rest; /* a second link; or with the top bit set, where a list in `links` begins */
};

struct marks {
    struct marked_block *blocks; /* by address */
    struct node *nodes;          /* by block */
    size_t count, capacity;
    uint32_t *links; /* lists that end in 0 */
    size_t link_count, link_capacity;
    struct holder *holders;
    size_t holder_count;
    uint32_t *queue;
    size_t queue_start, queue_end;
    uint32_t **index; /* by stretch and granule of addresses: the first block from there on */
    bool failed;      /* for want of memory */
};

/* Lists the blocks of the shadow table, and reads them. */
void marks_begin(struct marks *marks);

/* Takes the words of a range as roots, but for those in blocks. `from_glibc` says that pointers to
 * the header of a chunk are among them, which don't keep the block before it. */
void marks_add_roots(struct marks *marks, uintptr_t start, uintptr_t end, struct holder holder,
                     bool from_glibc);

/* Marks all that the roots so far lead to. */
void marks_spread(struct marks *marks);
