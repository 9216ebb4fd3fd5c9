#include "analyze/trend_steps.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Many series are searched at many places, so the usual two or three would often be chance. */
static const double STANDARD_ERRORS = 5.5;
static const double DEVIATIONS_PER_MAD = 1.4826; /* of a normal distribution */
static const double OUTLIER_DEVIATIONS = 4;

/* For the moving median. */
enum { REACH = 3, WINDOW = 2 * REACH + 1, LONG_SERIES = WINDOW + REACH };

static int compare_doubles(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static double quantile(const double *values, size_t count, double share)
{
    AUTO_FREE double *sorted = xcalloc(count, sizeof(double));
    memcpy(sorted, values, count * sizeof(double));
    qsort(sorted, count, sizeof(double), compare_doubles);
    return sorted[(size_t)(share * (double)(count - 1))];
}

double median(const double *values, size_t count)
{
    return quantile(values, count, 0.5);
}

/* One value's standard deviation. A stretch of zeroes, where a function didn't exist, says nothing
 * about its noise elsewhere. */
static double noise_of_differences(const double *values, size_t count)
{
    AUTO_FREE double *differences = xcalloc(count, sizeof(double));
    size_t known = 0;
    for (size_t i = 1; i < count; i++)
        if (values[i] != 0 || values[i - 1] != 0)
            differences[known++] = values[i] - values[i - 1];
    if (known == 0)
        return 0;
    double drift = median(differences, known);
    for (size_t i = 0; i < known; i++)
        differences[i] = fabs(differences[i] - drift);
    /* The median is safe from steps but imprecise, so it also picks the values to average. */
    double robust = DEVIATIONS_PER_MAD * median(differences, known), squares = 0, averaged = 0;
    for (size_t i = 0; i < known; i++) {
        if (differences[i] <= OUTLIER_DEVIATIONS * robust) {
            squares += differences[i] * differences[i];
            averaged++;
        }
    }
    return fmax(robust, sqrt(squares / averaged)) / M_SQRT2;
}

/* In a short series, a few changes would pass for noise. A figure that repeats exactly has none. */
static bool often_repeats(const double *values, size_t count)
{
    size_t repeats = 0;
    for (size_t i = 1; i < count; i++)
        repeats += values[i] != 0 && values[i] == values[i - 1];
    return 3 * repeats >= count - 1;
}

/* The noise from the distances to a moving median, which follows steps and drifts. It also sees
 * noise whose differences are mostly equal, as when runs fall into two groups. */
static double noise_around_median(const double *values, size_t count)
{
    static const double DEVIATIONS_AT_80_PERCENT = 1.28;
    size_t known = count - WINDOW + 1;
    AUTO_FREE double *distances = xcalloc(known, sizeof(double));
    for (size_t i = 0; i < known; i++)
        distances[i] = fabs(values[i + REACH] - median(values + i, WINDOW));
    return quantile(distances, known, 0.8) / DEVIATIONS_AT_80_PERCENT;
}

/* Replaces each value that is far beyond both of its neighbours by the nearer of them. */
static void remove_outliers(double *values, size_t count, double noise)
{
    for (size_t i = 1; i + 1 < count; i++) {
        double nearest = median(values + i - 1, 3);
        if (fabs(values[i] - nearest) > OUTLIER_DEVIATIONS * noise)
            values[i] = nearest;
    }
}

/* Sums over the first values: of each, its square, and its product with its position. */
struct sums {
    double values, squares, moments;
};

static double mean(const struct sums *sums, size_t first, size_t end)
{
    return (sums[end].values - sums[first].values) / (double)(end - first);
}

/* The squared error of the best constant. */
static double level_error(const struct sums *sums, size_t first, size_t end)
{
    double level = mean(sums, first, end);
    return sums[end].squares - sums[first].squares - level * level * (double)(end - first);
}

/* The same of the best straight line, through at least two values. */
static double line_error(const struct sums *sums, size_t first, size_t end)
{
    double count = (double)(end - first), middle = (double)(first + end - 1) / 2;
    double covariance =
        sums[end].moments - sums[first].moments - middle * count * mean(sums, first, end);
    return level_error(sums, first, end) -
           covariance * covariance / (count * (count * count - 1) / 12);
}

/* For each length, where the last piece of the best partition of that many values starts. */
static size_t *partition(const struct sums *sums, size_t count, double penalty, size_t shortest)
{
    size_t *starts = xcalloc(count + 1, sizeof(size_t));
    AUTO_FREE double *errors = xcalloc(count + 1, sizeof(double));
    for (size_t end = shortest; end <= count; end++) {
        errors[end] = level_error(sums, 0, end);
        for (size_t start = shortest; start + shortest <= end; start++) {
            double error = errors[start] + penalty + level_error(sums, start, end);
            if (error < errors[end]) {
                errors[end] = error;
                starts[end] = start;
            }
        }
    }
    return starts;
}

/* Whether one line fits the two levels about as well as they do themselves. */
static bool is_drift(const struct sums *sums, struct step step, double noise)
{
    double of_levels =
        level_error(sums, step.first, step.position) + level_error(sums, step.position, step.end);
    return step.end - step.first > 2 &&
           line_error(sums, step.first, step.end) < of_levels + 4 * noise * noise;
}

struct steps steps_find(const double *series, size_t count, double least_noise, size_t shortest)
{
    struct steps steps = {0};
    if (count < 2 * shortest)
        return steps;
    AUTO_FREE double *values = xcalloc(count, sizeof(double));
    memcpy(values, series, count * sizeof(double));
    double measured = count >= LONG_SERIES ? noise_around_median(values, count) : 0;
    if (count >= LONG_SERIES || shortest > 1 || !often_repeats(values, count))
        measured = fmax(measured, noise_of_differences(values, count));
    double noise = fmax(measured, least_noise);
    /* Without noise, one run that differs is a change and its revert. */
    if (measured > least_noise || shortest > 1)
        remove_outliers(values, count, noise);

    AUTO_FREE struct sums *sums = xcalloc(count + 1, sizeof(*sums));
    for (size_t i = 0; i < count; i++)
        sums[i + 1] =
            (struct sums){sums[i].values + values[i], sums[i].squares + values[i] * values[i],
                          sums[i].moments + (double)i * values[i]};
    /* The fewer the values, the less certain the noise. */
    double margin = STANDARD_ERRORS * (1 + 4 / (double)count) * noise;
    AUTO_FREE size_t *starts = partition(sums, count, margin * margin, shortest);
    for (size_t end = count; starts[end] > 0; end = starts[end]) {
        struct step step = {starts[starts[end]], starts[end], end, 0};
        double error = noise * sqrt(1 / (double)(step.position - step.first) +
                                    1 / (double)(end - step.position));
        step.significance =
            (mean(sums, step.position, end) - mean(sums, step.first, step.position)) / error;
        if (is_drift(sums, step, noise))
            continue;
        VECTOR_PUSH(steps, step);
        memmove(steps.items + 1, steps.items, (steps.count - 1) * sizeof(step));
        steps.items[0] = step;
    }
    return steps;
}
