#include "profilers/timeline/series.h"

enum { STEPS = 500 };

size_t grid_bucket(const struct grid *grid, uint64_t time)
{
    size_t bucket = time > grid->start ? (time - grid->start) / grid->width : 0;
    return bucket < grid->capacity ? bucket : grid->capacity - 1;
}

void series_spread(const struct grid *grid, double *series, uint64_t from, uint64_t to,
                   double amount)
{
    if (from < grid->start)
        from = grid->start;
    if (to <= from) {
        series[grid_bucket(grid, to)] += amount;
        return;
    }
    double rate = amount / (double)(to - from);
    double given = 0;
    size_t last = grid_bucket(grid, to - 1);
    for (size_t i = grid_bucket(grid, from); i <= last; i++) {
        uint64_t edge = i == last ? to : grid->start + (i + 1) * grid->width;
        /* Whole numbers only: fractions of a few allocations would all be rounded away. */
        double so_far = i == last ? amount : (double)(uint64_t)(rate * (double)(edge - from) + 0.5);
        series[i] += so_far - given;
        given = so_far;
    }
}

void series_raise(const struct grid *grid, double *series, uint64_t from, uint64_t to, double level)
{
    /* Readings come just after the edges of buckets, and speak for the bucket before. */
    uint64_t margin = (to - from < grid->width ? to - from : grid->width) / 2;
    size_t last = grid_bucket(grid, to - margin);
    for (size_t i = grid_bucket(grid, from + margin); i <= last; i++)
        if (series[i] < level)
            series[i] = level;
}

void series_coarsen(const struct grid *grid, double *series, enum series_kind kind)
{
    size_t half = grid->capacity / 2;
    for (size_t i = 0; i < half; i++) {
        double left = series[2 * i];
        double right = series[2 * i + 1];
        series[i] = kind == SERIES_AMOUNT ? left + right : left > right ? left : right;
    }
    for (size_t i = half; i < grid->capacity; i++)
        series[i] = 0;
}

static int64_t in_units(double value, uint64_t unit)
{
    return ((int64_t)value + (int64_t)unit / 2) / (int64_t)unit;
}

static uint64_t choose_unit(const struct grid *grid, const double *series)
{
    double highest = 0;
    for (size_t i = 0; i < grid->capacity; i++)
        if (series[i] > highest)
            highest = series[i];
    return (uint64_t)highest / STEPS + 1;
}

void series_describe(const struct grid *grid, const double *series, uint64_t unit, const char *key,
                     struct text *json)
{
    if (!unit)
        unit = choose_unit(grid, series);
    size_t first = 0;
    size_t end = grid->capacity;
    while (first < end && in_units(series[first], unit) == 0)
        first++;
    while (first < end && in_units(series[end - 1], unit) == 0)
        end--;
    if (first == end)
        return;
    json_open(json, key, '{');
    json_integer(json, "first", (int64_t)first);
    json_integer(json, "unit", (int64_t)unit);
    json_open(json, "values", '[');
    for (size_t i = first; i < end; i++)
        json_integer(json, NULL, in_units(series[i], unit));
    json_close(json, ']');
    json_close(json, '}');
}
