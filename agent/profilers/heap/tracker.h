/* The tracker's mode, and the general way through it, which is right in every mode.
 *
 * Allocators call themselves: a calloc may call malloc, an operator new too. So a general hook sets
 * a mark before the real call, and leaves the block alone if a hook inside has counted it already.
 *
 * Frees are followed from the first start on, even while the tracker is stopped: otherwise blocks
 * would seem to be live for ever.
 */
#pragma once

#include "profilers/heap/account.h"
#include "profilers/heap/allocator.h"

enum heap_mode { HEAP_OFF, HEAP_EXACT, HEAP_SAMPLED };

struct mark {
    uint64_t allocations, countdown;
};

/* Returns false if there is no memory. With `checking`, libunwind verifies every stack. */
bool tracker_set_mode(enum heap_mode mode, bool checking);
enum heap_mode tracker_mode(void);

/* The mode, if all its own hooks are in use; or else HEAP_OFF. */
extern HIDDEN _Atomic enum heap_mode tracker_direct_mode;

/* Whether it has ever started, and so has tables. */
bool tracker_has_begun(void);

/* Forgets everything. Only the calling thread may exist. */
void tracker_after_fork(void);

/* Forgets the live blocks. No thread may be in a hook. */
void tracker_forget_live(void);

struct mark tracker_mark(void);

/* Takes a NULL block too. Returns whether it counted the block, which no hook inside had seen. */
bool tracker_allocated(struct mark mark, void *block, size_t size, struct caller caller);

/* Call it before the block is released. */
void tracker_freeing(void *block);

extern HIDDEN const struct hot_calls general_calls;

/* A realloc in progress. */
struct resize {
    struct mark mark;
    void *block;
    struct live_block old;
    bool temporary;
};

struct resize tracker_before_resize(void *block);
void tracker_after_resize(const struct resize *resize, void *block, size_t size,
                          struct caller caller);
