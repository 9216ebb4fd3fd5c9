/* The CPU profiler's table, against a plain array of the same samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "profilers/cpu/samples.h"

enum { THREADS = 5, STACKS = 3000, DEPTH_MAX = 256 };

static const char name[THREAD_NAME_SIZE] = "worker";

/* Stacks share all frames but the outermost, which holds the stack's number. */
static bool add(struct samples *samples, pid_t thread, size_t stack, size_t depth, uint64_t time)
{
    void *frames[DEPTH_MAX] = {0};
    frames[depth - 1] = (void *)stack;
    return samples_add(samples, thread, name, frames, depth, time);
}

static void expect(const struct samples *samples, uint64_t times[THREADS][STACKS])
{
    static uint64_t found[THREADS][STACKS];
    memset(found, 0, sizeof(found));
    for (size_t i = 0; i < samples->thread_count; i++) {
        const struct sample_thread *thread = &samples->threads[i];
        assert_string_equal(thread->name, name);
        for (const struct sample_record *record = samples_at(samples, thread->first); record;
             record = samples_at(samples, record->next)) {
            uint64_t *time = &found[thread->id - 1][(size_t)record->frames[record->depth - 1]];
            assert_int_equal(*time, 0);
            *time = record->time;
        }
    }
    assert_memory_equal(found, times, sizeof(found));
}

static void add_at_random(struct samples *samples, uint64_t times[THREADS][STACKS], int count,
                          unsigned *seed)
{
    for (int i = 0; i < count; i++) {
        size_t thread = rand_r(seed) % THREADS, stack = rand_r(seed) % STACKS;
        uint64_t time = 1 + rand_r(seed) % 1000;
        assert_true(add(samples, (pid_t)thread + 1, stack, 1 + stack % 40, time));
        times[thread][stack] += time;
    }
}

static void only_what_came_after_a_save_carries_over(void **state)
{
    static uint64_t times[THREADS][STACKS];
    struct samples samples = {0};
    unsigned seed = 1;
    (void)state;
    for (int round = 0; round < 4; round++) {
        add_at_random(&samples, times, 30000, &seed);
        expect(&samples, times);
        samples_mark_saved(&samples);
        memset(times, 0, sizeof(times));
        add_at_random(&samples, times, 100 * round, &seed);
        samples_drop_saved(&samples);
        expect(&samples, times);
    }
    samples_free(&samples);
}

static void a_full_table_refuses_new_stacks_alone(void **state)
{
    struct samples samples = {0};
    size_t stacks = 0;
    (void)state;
    while (add(&samples, 1, stacks, DEPTH_MAX, 1))
        stacks++;
    size_t size = sizeof(struct sample_record) + DEPTH_MAX * sizeof(void *);
    assert_int_equal(stacks, SAMPLES_BYTES_MAX / size);
    assert_true(add(&samples, 1, 0, DEPTH_MAX, 1));
    samples_free(&samples);
}

static void threads_past_the_limit_are_merged(void **state)
{
    struct samples samples = {0};
    (void)state;
    for (pid_t thread = 1; thread <= SAMPLES_THREADS_MAX + 10; thread++)
        assert_true(add(&samples, thread, 0, 1, 1));
    assert_int_equal(samples.thread_count, SAMPLES_THREADS_MAX + 1);
    const struct sample_thread *merged = &samples.threads[SAMPLES_THREADS_MAX];
    assert_int_equal(merged->id, 0);
    assert_int_equal(samples_at(&samples, merged->first)->time, 10);
    samples_free(&samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_came_after_a_save_carries_over),
        cmocka_unit_test(a_full_table_refuses_new_stacks_alone),
        cmocka_unit_test(threads_past_the_limit_are_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
