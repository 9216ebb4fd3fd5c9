/* The timeline's buckets and rows, on random schedules with a fixed seed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "profilers/timeline/rows.h"

enum { BUCKETS = 16, START = 1000000, WIDTH = 1000, ROUNDS = 200, READINGS = 300 };

static unsigned short seed[3] = {1, 2, 3};

static uint64_t below(uint64_t limit)
{
    return (uint64_t)nrand48(seed) % limit;
}

static double sum(const double *series)
{
    double total = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        total += series[i];
    return total;
}

static void assert_near(double value, double expected)
{
    assert_true(fabs(value - expected) <= 1e-6 * expected + 1e-6);
}

static void amounts_survive_coarsening_and_levels_keep_their_peak(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct grid grid = {START, WIDTH, BUCKETS};
        double amounts[BUCKETS] = {0};
        double levels[BUCKETS] = {0};
        double total = 0;
        double peak = 0;
        for (uint64_t from = START, reading = 0; reading < READINGS; reading++) {
            uint64_t to = from + below(3 * WIDTH);
            double value = (double)below(1000000);
            for (; to - START >= grid.width * BUCKETS; grid.width *= 2) {
                series_coarsen(&grid, amounts, SERIES_AMOUNT);
                series_coarsen(&grid, levels, SERIES_LEVEL);
            }
            series_spread(&grid, amounts, from, to, value);
            series_raise(&grid, levels, from, to, value);
            total += value;
            peak = fmax(peak, value);
            from = to;
        }
        double highest = 0;
        for (size_t i = 0; i < BUCKETS; i++)
            highest = fmax(highest, levels[i]);
        assert_near(sum(amounts), total);
        assert_near(highest, peak);
    }
}

static void an_amount_is_shared_by_overlap(void **state)
{
    (void)state;
    struct grid grid = {START, WIDTH, BUCKETS};
    double series[BUCKETS] = {0};
    struct text json = {0};
    series_spread(&grid, series, START + 2500, START + 4250, 700);
    series_describe(&grid, series, 100, "x", &json);
    assert_string_equal(json.data, "\"x\":{\"first\":2,\"unit\":100,\"values\":[2,4,1]}");
    text_free(&json);
}

/* The kernel tells of each wait only at a later reading. */
static void late_news_of_a_wait_never_overfills_a_bucket(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct grid grid = {START, WIDTH, BUCKETS};
        assert_true(rows_begin(&grid));
        struct row *row = rows_add(1, START, true);
        uint64_t untold = 0;
        for (uint64_t from = START, reading = 0; reading < READINGS; reading++) {
            uint64_t length = 1 + below(2 * WIDTH);
            uint64_t running = below(length);
            untold += below(length - running);
            uint64_t told = below(4) == 0 ? untold : 0;
            for (; from + length - START >= grid.width * BUCKETS; grid.width *= 2)
                rows_coarsen();
            row_account(row, from, from + length, running, told);
            untold -= told;
            from += length;
        }
        for (size_t i = 0; i < BUCKETS; i++)
            assert_true(row->running_series[i] + row->waiting_series[i] <=
                        row->alive_series[i] * (1 + 1e-9));
        assert_near(sum(row->alive_series), (double)row->alive);
        assert_near(sum(row->running_series), (double)row->running);
        assert_near(sum(row->waiting_series), (double)row->waiting);
        rows_release();
    }
}

static void the_longest_blocks_are_kept_and_one_that_grows_counts_once(void **state)
{
    (void)state;
    static const struct block noted[] = {{10, 5}, {20, 9}, {30, 2}, {40, 1}, {40, 7}, {40, 30}};
    static const struct block kept[BLOCKS_KEPT] = {{40, 30}, {20, 9}, {10, 5}};
    struct row row = {0};
    for (size_t i = 0; i < sizeof(noted) / sizeof(noted[0]); i++)
        row_note_block(&row, noted[i]);
    assert_memory_equal(row.blocks, kept, sizeof(kept));
}

static void when_rows_run_out_the_shortest_life_gives_way(void **state)
{
    (void)state;
    struct grid grid = {START, WIDTH, BUCKETS};
    assert_true(rows_begin(&grid));
    struct row *shortest = NULL;
    for (pid_t tid = 1; tid <= ROWS_MAX; tid++) {
        struct row *row = rows_add(tid, START, true);
        row_account(row, START, START + (tid == 7 ? 100 : 5000), 50, 0);
        row->ended = tid == 7 || tid == 9;
        shortest = tid == 7 ? row : shortest;
    }
    assert_ptr_equal(rows_add(1001, START, true), shortest);
    assert_near(sum(shortest->alive_series), 0);
    assert_int_equal(rows_add(1002, START, true)->tid, 1002);
    struct row *shared = rows_add(1003, START, true);
    assert_int_equal(shared->tid, 0);
    assert_int_equal(shared->threads, 3);
    assert_int_equal(shared->running, 100);
    assert_near(sum(shared->alive_series), 5100);
    rows_release();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_survive_coarsening_and_levels_keep_their_peak),
        cmocka_unit_test(an_amount_is_shared_by_overlap),
        cmocka_unit_test(late_news_of_a_wait_never_overfills_a_bucket),
        cmocka_unit_test(the_longest_blocks_are_kept_and_one_that_grows_counts_once),
        cmocka_unit_test(when_rows_run_out_the_shortest_life_gives_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
