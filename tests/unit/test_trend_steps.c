#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>

#include "analyze/trend_steps.h"

enum { RUNS = 30, TRIALS = 2000 };

static const double NO_NOISE = 1e-4;

/* Normally distributed, by Box and Muller. */
static void fill_with_noise(double *values, double deviation)
{
    for (size_t i = 0; i < RUNS; i++)
        values[i] = 5 + deviation * sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static size_t count_steps(const double *values, size_t count, size_t shortest, size_t *first)
{
    struct steps steps = steps_find(values, count, NO_NOISE, shortest);
    *first = steps.count ? steps.items[0].position : 0;
    free(steps.items);
    return steps.count;
}

static void noise_an_outlier_and_a_drift_are_hardly_ever_a_step(void **unused)
{
    (void)unused;
    srand48(1);
    size_t plain = 0, with_outlier = 0, with_drift = 0, in_two_groups = 0, position;
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[RUNS];
        fill_with_noise(values, 0.01);
        plain += count_steps(values, RUNS, 1, &position) > 0;
        values[1 + trial % (RUNS - 2)] += 0.5;
        with_outlier += count_steps(values, RUNS, 3, &position) > 0;
        fill_with_noise(values, 0.01);
        for (size_t i = 0; i < RUNS; i++)
            values[i] += 0.005 * (double)i;
        with_drift += count_steps(values, RUNS, 1, &position) > 0;
        for (size_t i = 0; i < RUNS; i++)
            values[i] = drand48() < 0.5 ? 5 : 5.1;
        in_two_groups += count_steps(values, RUNS, 1, &position) > 0;
    }
    assert_in_range(plain, 0, TRIALS / 500);
    assert_in_range(with_outlier, 0, TRIALS / 500);
    assert_in_range(with_drift, 0, TRIALS / 20);
    assert_in_range(in_two_groups, 0, TRIALS / 10);
}

static void a_step_of_eight_deviations_is_found_where_it_is(void **unused)
{
    (void)unused;
    srand48(2);
    size_t found = 0, position;
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[RUNS];
        size_t planted = 3 + trial % (RUNS - 5);
        fill_with_noise(values, 0.01);
        for (size_t i = planted; i < RUNS; i++)
            values[i] += trial % 2 ? 0.08 : -0.08;
        found += count_steps(values, RUNS, 3, &position) == 1 && position == planted;
    }
    assert_in_range(found, TRIALS * 99 / 100, TRIALS);
}

static void exact_series_need_no_history(void **unused)
{
    (void)unused;
    size_t position;
    assert_int_equal(count_steps((double[]){5}, 1, 1, &position), 0);
    assert_int_equal(count_steps((double[]){5, 5, 5}, 3, 1, &position), 0);
    assert_int_equal(count_steps((double[]){5, 6}, 2, 1, &position), 1);
    assert_int_equal(count_steps((double[]){5, 5, 6}, 3, 1, &position), 1);
    assert_int_equal(position, 2);
    assert_int_equal(count_steps((double[]){0, 0, 0, 0, 4, 4}, 6, 1, &position), 1);
    assert_int_equal(position, 4);
    assert_int_equal(count_steps((double[]){5, 5, 6, 5, 5}, 5, 1, &position), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_an_outlier_and_a_drift_are_hardly_ever_a_step),
        cmocka_unit_test(a_step_of_eight_deviations_is_found_where_it_is),
        cmocka_unit_test(exact_series_need_no_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
