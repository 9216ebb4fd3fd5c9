#include "profilers/heap/peak.h"

enum { BATCH_MIN = 16 << 10, BATCHES_IN_PEAK = 1024 };

struct peak_number peak_number;

static struct {
    _Alignas(64) _Atomic int64_t level;
    _Atomic int64_t peak, recent_high;
    _Atomic int64_t largest_batch;
    _Atomic unsigned threads;
    _Atomic int64_t alarm;
    bool (*wake)(void);
} shared = {.alarm = INT64_MAX};

void level_set_alarm(uint64_t bytes, bool (*wake)(void))
{
    shared.wake = wake;
    shared.alarm = (int64_t)bytes;
}

void level_begin(void)
{
    shared.level = shared.peak = shared.largest_batch = 0;
    shared.threads = 0;
    peak_number.value++;
}

void level_join(void)
{
    shared.threads++;
}

void level_settle(struct level_share *share)
{
    int64_t unsettled = level_unsettled(share);
    int64_t level = atomic_fetch_add(&shared.level, unsettled) + unsettled;
    share->excess = -share->batch;
    if (level > shared.recent_high)
        atomic_store_explicit(&shared.recent_high, level, memory_order_relaxed);
    int64_t peak = shared.peak;
    while (level > peak) {
        if (atomic_compare_exchange_weak(&shared.peak, &peak, level)) {
            peak = level;
            peak_number.value++;
        }
    }
    int64_t batch = peak / BATCHES_IN_PEAK > BATCH_MIN ? peak / BATCHES_IN_PEAK : BATCH_MIN;
    if (batch > shared.largest_batch)
        shared.largest_batch = batch;
    /* Threads that grow the heap together would otherwise fight over every new peak. */
    int64_t to_new_peak = peak - level + (shared.threads > 1 ? batch / 4 : 0);
    *share = (struct level_share){-batch, to_new_peak - batch, -2 * batch, batch};
    if (UNLIKELY(level >= shared.alarm) && atomic_exchange(&shared.alarm, INT64_MAX) != INT64_MAX)
        shared.wake();
}

void level_settle_and_fall(struct level_share *share, uint64_t bytes)
{
    level_settle(share);
    share->excess -= (int64_t)bytes;
    if (share->excess < share->lowest)
        level_settle(share);
}

void level_change(int64_t bytes)
{
    shared.level += bytes;
}

int64_t level_settled(void)
{
    return shared.level;
}

int64_t level_peak(void)
{
    return shared.peak;
}

void level_restart_recent_high(void)
{
    shared.recent_high = 0;
}

int64_t level_recent_high(void)
{
    return shared.recent_high;
}

void level_restart_peak(int64_t unsettled)
{
    shared.peak = shared.level + unsettled;
    shared.largest_batch = 0;
    peak_number.value++;
}

/* Each thread may be a batch ahead at the peak that was seen, and a batch behind at the true one.
 */
uint64_t level_error(void)
{
    int64_t batch = shared.largest_batch > BATCH_MIN ? shared.largest_batch : BATCH_MIN;
    return shared.threads > 1 ? 2 * (uint64_t)shared.threads * batch : 0;
}
