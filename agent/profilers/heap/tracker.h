/* The tracker's mode, and the general way through it, which is right in every mode.
 *
 * Allocators call themselves. Among the C library's functions the outermost call counts
 * (real_call.h). An operator new may run a handler or throw, so its hook sets a mark before the
 * real call instead, and leaves the block alone if a hook inside has counted it already.
 *
 * Frees are followed for as long as a counted block is live, even while the tracker is stopped or
 * in the other mode: otherwise blocks would seem to be live for ever.
 */
#pragma once

#include "profilers/heap/account.h"
#include "profilers/heap/allocator.h"
#include "profilers/heap/real_call.h"

enum heap_mode { HEAP_OFF, HEAP_EXACT, HEAP_SAMPLED };

struct mark {
    uint64_t allocations, countdown;
};

/* Returns false if there is no memory. With `checking`, libunwind verifies every stack. */
bool tracker_set_mode(enum heap_mode mode, bool checking);
enum heap_mode tracker_mode(void);

/* The mode, if its own hooks are in use for allocating, and for freeing; or else HEAP_OFF. */
extern HIDDEN _Atomic enum heap_mode tracker_direct_mode, tracker_direct_free_mode;

/* Stops looking for the blocks of an earlier mode if none is left. */
void tracker_drop_empty_tables(bool has_exact_blocks);

/* Stops looking at frees, which may need a lock or memory. The mode must be HEAP_OFF. */
void tracker_stop_following(void);

/* Whether releases of mappings and of pool blocks are to be followed. */
bool tracker_is_following(void);

/* Whether it has ever started, and so has tables. */
bool tracker_has_begun(void);

/* Forgets everything. Only the calling thread may exist. */
void tracker_after_fork(void);

/* Forgets the live blocks. No thread may be in a hook. */
void tracker_forget_live(void);

struct mark tracker_mark(void);

/* Takes a NULL block too. Returns whether it counted the block, which no hook inside had seen. */
bool tracker_allocated(struct mark mark, void *block, size_t size, struct caller caller);

/* Ends the outermost real call, and counts its block, which may be NULL. Returns the block. */
void *tracker_end_call(void *block, size_t size, struct caller caller);

/* Makes a real call that gives a block, and counts it unless the allocator made the call itself. */
#define TRACKED(call, size)                                                           \
    ({                                                                                \
        struct real_call record;                                                      \
        bool is_outermost = real_call_begin(&record);                                 \
        void *result = (call);                                                        \
        keep_frame(is_outermost ? tracker_end_call(result, size, CALLER()) : result); \
    })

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
