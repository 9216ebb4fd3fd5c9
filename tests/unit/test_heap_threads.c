/* The heap tracker's shared tables under threads that allocate, hand blocks over and free them,
 * while spans are read and ended. It is meant for ThreadSanitizer too, so it calls the tracker
 * beside malloc instead of hooking it. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "profilers/heap/sampled.h"
#include "profilers/heap/snapshot.h"
#include "profilers/heap/tracker.h"
#include "unwind/stacks.h"

enum { THREADS = 4, ROUNDS = 20000, SLOTS = 64 };

static void *_Atomic slots[SLOTS];
static _Atomic int working;
static _Atomic uint64_t bytes_asked;

static NO_INLINE void *allocate(size_t size, unsigned path)
{
    void *block;
    if (path > 1) {
        block = path % 2 ? allocate(size, path / 2) : (char *)allocate(size + 1, path / 2);
        __asm__ volatile("" : "+r"(block));
        return block;
    }
    struct mark mark = tracker_mark();
    block = malloc(size);
    bytes_asked += size;
    tracker_allocated(mark, block, size, CALLER());
    __asm__ volatile("" : "+r"(block));
    return block;
}

static void release(void *block)
{
    tracker_freeing(block);
    free(block);
}

static void *work(void *seed)
{
    uint64_t state = (uintptr_t)seed;
    for (int round = 0; round < ROUNDS; round++) {
        state = hash_combine(state, round);
        size_t size = 1 + (state >> 20) % (round % 500 ? 600 : 300000);
        release(atomic_exchange(&slots[state % SLOTS], allocate(size, state >> 58)));
    }
    working--;
    return NULL;
}

static void end_span(uint64_t sums[METRIC_COUNT])
{
    struct snapshot snapshot;
    uint64_t values[METRIC_COUNT];
    assert_true(snapshot_begin(&snapshot, true));
    for (uint32_t site = snapshot.first; site < snapshot.end; site++)
        if (snapshot_stack(&snapshot, site) != NODE_NONE)
            snapshot_take(&snapshot, site, values);
    snapshot_end_span(&snapshot);
    sums[METRIC_ALLOCS] += snapshot.totals[METRIC_ALLOCS];
    sums[METRIC_BYTES] += snapshot.totals[METRIC_BYTES];
    sums[METRIC_LIVE] = snapshot.totals[METRIC_LIVE];
    snapshot_free(&snapshot);
}

static void run_threads(enum heap_mode mode, uint64_t sums[METRIC_COUNT])
{
    pthread_t threads[THREADS];
    assert_true(tracker_set_mode(mode, false));
    working = THREADS;
    bytes_asked = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    while (working)
        end_span(sums);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++)
        release(atomic_exchange(&slots[i], NULL));
    end_span(sums);
    assert_int_equal(sums[METRIC_LIVE], 0);
    assert_int_equal(snapshot_level(), 0);
}

static void exact_spans_add_up(void **state)
{
    (void)state;
    uint64_t sums[METRIC_COUNT] = {0};
    run_threads(HEAP_EXACT, sums);
    assert_int_equal(sums[METRIC_ALLOCS], THREADS * ROUNDS);
    assert_int_equal(sums[METRIC_BYTES], bytes_asked);
}

static void sampled_spans_come_close(void **state)
{
    (void)state;
    uint64_t sums[METRIC_COUNT] = {0};
    sampled_set_gap(1024);
    run_threads(HEAP_SAMPLED, sums);
    assert_in_range(sums[METRIC_BYTES], bytes_asked / 10 * 9, bytes_asked / 10 * 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_spans_add_up),
        cmocka_unit_test(sampled_spans_come_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
