#include "profilers/heap/sampling_math.h"

#include "util/hash.h"

#define LN_2 0.6931471805599453

double sampling_uniform(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    return ((double)(hash_combine(hash_combine(0, *state), *state) >> 12) + 0.5) * 0x1p-52;
}

/* For 0 < x < 1. After scaling into [1/2, 1), it sums the series of 2 artanh((x-1) / (x+1)). */
static double logarithm(double x)
{
    int doublings = 0;
    for (; x < 0.5; doublings++)
        x *= 2;
    double ratio = (x - 1) / (x + 1), power = ratio, sum = 0;
    for (int n = 1; n < 18; n += 2) {
        sum += power / n;
        power *= ratio * ratio;
    }
    return 2 * sum - doublings * LN_2;
}

uint64_t sampling_gap(uint64_t *state, uint64_t mean_gap)
{
    return (uint64_t)(-logarithm(sampling_uniform(state)) * (double)mean_gap);
}

/* w(x) = 1 / (1 - exp(-x)) has a short series for small x, and w(2x) = w(x)^2 / (2 w(x) - 1). */
double sampling_weight(uint64_t size, uint64_t mean_gap)
{
    double x = (double)size / (double)mean_gap;
    int halvings = 0;
    for (; x > 1.0 / 32; halvings++)
        x /= 2;
    double weight = 1 / x + 0.5 + x / 12;
    for (; halvings > 0; halvings--)
        weight = weight * weight / (2 * weight - 1);
    return weight < 1 ? 1 : weight;
}
