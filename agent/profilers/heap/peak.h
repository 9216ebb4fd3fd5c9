/* The heap's level (its live bytes), and its peak.
 *
 * Each thread gathers its changes, and settles (adds) them to the shared level only now and then.
 * Every new peak gets a new number, and nothing is copied: a site notes what it held just before
 * its first change under that number, and one that hasn't changed since still holds that much.
 *
 * With one thread the peak is exact. With more, level_error() bounds what they haven't settled.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "profilers/heap/sites.h"

/* A thread settles when its unsettled bytes reach `batch`. It keeps their difference, so that an
 * allocation needs one addition and a test of the sign. */
struct level_share {
    int64_t excess;         /* the unsettled bytes, less `batch` */
    int64_t new_peak_above; /* with more excess the heap may be at a peak: settle before a free */
    int64_t lowest;         /* settle at a free that would leave less excess, too */
    int64_t batch;
};

struct peak_number {
    _Alignas(64) _Atomic uint32_t value;
};

extern HIDDEN struct peak_number peak_number;

struct peak_time {
    uint32_t number;
    bool is_now; /* the heap has never been higher in this span */
};

/* `noted` is a site's peak number. */
static inline bool has_changed_since(struct peak_time peak, uint32_t noted)
{
    return !peak.is_now && (int32_t)(noted - peak.number) >= 0;
}

void level_begin(void);

/* Counts one more thread. */
void level_join(void);

void level_settle(struct level_share *share);
void level_settle_and_fall(struct level_share *share, uint64_t bytes);

/* For a thread that has no share. */
void level_change(int64_t bytes);

/* Calls `wake` once, from the hook that settles the level at or above `bytes`. */
void level_set_alarm(uint64_t bytes, bool (*wake)(void));

int64_t level_settled(void);
int64_t level_peak(void);

/* The highest settled level since the first of these was called. */
void level_restart_recent_high(void);
int64_t level_recent_high(void);

/* Makes the present the peak. `unsettled` is the sum over all shares. */
void level_restart_peak(int64_t unsettled);

uint64_t level_error(void);

ALWAYS_INLINE void level_before_change(struct site *site)
{
    uint32_t number = atomic_load_explicit(&peak_number.value, memory_order_relaxed);
    if (UNLIKELY(site->peak_number != number)) {
        site->held_at_peak = (int64_t)(site->allocated.bytes - site->freed.bytes);
        site->peak_number = number;
    }
}

ALWAYS_INLINE int64_t level_unsettled(const volatile struct level_share *share)
{
    return share->excess + share->batch;
}

/* Returns whether it is time for level_settle(). Call it after the site has changed. */
ALWAYS_INLINE bool level_add(struct level_share *share, uint64_t bytes)
{
    return (share->excess += (int64_t)bytes) >= 0;
}

ALWAYS_INLINE void level_rise(struct level_share *share, uint64_t bytes)
{
    if (UNLIKELY(level_add(share, bytes)))
        level_settle(share);
}

/* Returns false, having changed nothing, if it has to be settled. */
ALWAYS_INLINE bool level_subtract(struct level_share *share, uint64_t bytes)
{
    if (UNLIKELY(share->excess > share->new_peak_above ||
                 share->excess - (int64_t)bytes < share->lowest))
        return false;
    share->excess -= (int64_t)bytes;
    return true;
}

/* Call it before the site changes: the heap is at its highest just before a free. */
ALWAYS_INLINE void level_fall(struct level_share *share, uint64_t bytes)
{
    if (!level_subtract(share, bytes))
        level_settle_and_fall(share, bytes);
}
