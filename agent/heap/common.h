/* What all of the heap tracker shares: its limits, what it lost to them, and its one lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/self.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define NO_INLINE __attribute__((noinline))

/* On a declaration, this saves a load through the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

/* For a function that reads another thread's counters while that thread counts on. */
#define READS_RACILY __attribute__((no_sanitize("thread")))

enum {
    DEPTH_MAX = 512,
    LOCATIONS_MAX = 1 << 22,
    NODES_MAX = 1 << 26,
    SITE_BITS = 24,
    SITES_MAX = 1 << SITE_BITS,
    THREADS_MAX = 1 << 14,
};

enum loss { LOST_ALLOCATION, LOST_BLOCK, LOST_IN_HANDLER, LOSS_KINDS };
extern HIDDEN _Atomic uint64_t heap_losses[LOSS_KINDS];

/* Where a hook was called from. It is good only while the hook's frame lives. */
struct caller {
    const uintptr_t *frame; /* the caller's frame pointer, then the return address */
    uintptr_t sp;
};

#define CALLER() ((struct caller){__builtin_frame_address(0), (uintptr_t)__builtin_dwarf_cfa()})

/* A walk starts from the hook's frame, so the compiler must not give that up for a tail call. */
ALWAYS_INLINE void *keep_frame(void *result)
{
    __asm__ volatile("" : "+r"(result));
    return result;
}

/* Guards additions to the shared tables; readers take no lock. It comes before the lock of the
 * module list. It fails where waiting would never end: in a signal handler that interrupted the
 * holder, and in the child of a fork whose tables aren't yet its own. */
bool heap_lock(void);
void heap_unlock(void);

/* Makes the lock and the losses this process's own: at the first start, and after a fork. */
void heap_common_begin(void);

/* Spreads a key over a table of 2^bits places. */
ALWAYS_INLINE size_t spread(uint64_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

ALWAYS_INLINE uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    __uint128_t product = (__uint128_t)(hash ^ value ^ 0x2d358dccaa6c78a5) * 0x8bb84b93962eacc9;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
