/* Change points: the places where a noisy series moves from one level to another.
 *
 * The series is cut into the constant pieces that fit it best, with a penalty for each cut that
 * follows from the noise (optimal partitioning). Noise is estimated from the differences between
 * neighbours, which a few steps hardly affect.
 */
#pragma once

#include <stddef.h>

/* The values from `first` up to `position` have one level, and those from there up to `end`
 * another. */
struct step {
    size_t first, position, end;
    double significance; /* the difference of the levels in standard errors, with its sign */
};

struct steps {
    struct step *items; /* in order */
    size_t count, capacity;
};

/* `least_noise` is above 0, and bounds the estimate of one value's standard deviation from below.
 * A level needs `shortest` values. A gradual drift has no steps. The caller frees the items. */
struct steps steps_find(const double *series, size_t count, double least_noise, size_t shortest);

/* Of an even number of values, the lower of the middle two. `count` is above 0. */
double median(const double *values, size_t count);
