#include "analyze/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/quality.h"

/* Each phase that is measured takes a pass over the profile, so large recordings are sampled. */
enum { REPEATS_MEASURED = 32, SERIES_MEASURED = 16 };

/* A table has many rows, and at two standard errors some would always stand out. */
static const double SAMPLING_ERRORS = 3;

/* Student's t for 95%, two-sided, by degrees of freedom. */
static double students_t(size_t freedom)
{
    static const double table[] = {0, 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23};
    return freedom < COUNT_OF(table) ? table[freedom] : 1.96 + 2.7 / (double)freedom;
}

static void add_sampling(struct measure measure, struct noise *noise)
{
    const struct profile *profile = measure.profile;
    struct metric variances = {.values = sampling_variances(measure)};
    struct measure of_variances = {profile, &variances};
    /* These are divided by the work once, and a variance needs that twice. */
    AUTO_FREE struct function_cost *sums = function_costs(of_variances, EVERY_PHASE);
    noise->total.sampling = measure_total(of_variances, EVERY_PHASE) / profile->per;
    for (size_t i = 0; i < profile->functions.count; i++) {
        noise->self[i].sampling = sums[i].self / profile->per;
        noise->inclusive[i].sampling = sums[i].total / profile->per;
    }
    free(variances.values);
}

/* "load" repeats "load", and "round 2" repeats "round 1". */
static const char *series_of(const struct source *source)
{
    size_t length = strlen(source->label);
    while (length > 0 && strchr("0123456789", source->label[length - 1]))
        length--;
    return intern_span(source->label, length);
}

struct moments {
    double sum, squares;
};

static void observe(struct moments *moments, double value)
{
    moments->sum += value;
    moments->squares += value * value;
}

/* The variance of a sum of `count` values, of which `seen` were observed. */
static double variance_of_sum(struct moments moments, size_t seen, size_t count)
{
    double deviations = moments.squares - moments.sum * moments.sum / (double)seen;
    return fmax(deviations, 0) / (double)(seen - 1) * (double)count;
}

static void add_spread(struct measure measure, const uint32_t *phases, size_t count, double weight,
                       struct noise *noise)
{
    size_t functions = measure.profile->functions.count;
    size_t seen = count < REPEATS_MEASURED ? count : REPEATS_MEASURED;
    struct moments total = {0};
    AUTO_FREE struct moments *self = xcalloc(functions, sizeof(struct moments));
    AUTO_FREE struct moments *inclusive = xcalloc(functions, sizeof(struct moments));
    for (size_t k = 0; k < seen; k++) {
        uint32_t phase = phases[k * count / seen];
        AUTO_FREE struct function_cost *costs = function_costs(measure, phase);
        observe(&total, measure_total(measure, phase));
        for (size_t i = 0; i < functions; i++) {
            observe(&self[i], costs[i].self);
            observe(&inclusive[i], costs[i].total);
        }
    }
    noise->total.spread += weight * variance_of_sum(total, seen, count);
    for (size_t i = 0; i < functions; i++) {
        noise->self[i].spread += weight * variance_of_sum(self[i], seen, count);
        noise->inclusive[i].spread += weight * variance_of_sum(inclusive[i], seen, count);
    }
    noise->freedom += seen - 1;
}

NAMED_VECTOR(series, uint32_t); /* phases */

static void measure_repeats(struct measure measure, struct noise *noise)
{
    const struct profile *profile = measure.profile;
    VECTOR(struct series) all = {0};
    struct id_map series_ids = {0}, seen = {0};
    size_t repeated = 0;
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct source *source = &profile->sources.items[i];
        if (id_map_get(&seen, source->phase) != NONE)
            continue;
        *id_map_slot(&seen, source->phase) = 0;
        uint32_t *id = id_map_slot(&series_ids, (uintptr_t)series_of(source));
        if (*id >= all.count) {
            *id = all.count;
            VECTOR_PUSH(all, (struct series){0});
        }
        VECTOR_PUSH(all.items[*id], source->phase);
        repeated += all.items[*id].count == 2;
    }
    size_t step = (repeated + SERIES_MEASURED - 1) / SERIES_MEASURED;
    for (size_t i = 0, number = 0; i < all.count; i++) {
        const struct series *series = &all.items[i];
        noise->repeats = series->count > noise->repeats ? series->count : noise->repeats;
        if (series->count > 1 && noise->sampled && step > 0 && number++ % step == 0)
            add_spread(measure, series->items, series->count, (double)step, noise);
        free(series->items);
    }
    free(all.items);
    id_map_free(&series_ids);
    id_map_free(&seen);
}

struct noise noise_measure(struct measure measure)
{
    const struct profile *profile = measure.profile;
    struct noise noise = {.self = xcalloc(profile->functions.count, sizeof(struct variance)),
                          .inclusive = xcalloc(profile->functions.count, sizeof(struct variance))};
    for (size_t i = 0; i < profile->sources.count; i++)
        noise.sampled |=
            profile->sources.items[i].sampled_in_time || profile->sources.items[i].sampling_gap > 0;
    if (noise.sampled)
        add_sampling(measure, &noise);
    if (!measure.metric->phase_values)
        measure_repeats(measure, &noise);
    return noise;
}

void noise_free(struct noise *noise)
{
    free(noise->self);
    free(noise->inclusive);
}

double noise_margin(const struct noise *before, struct variance of_before,
                    const struct noise *after, struct variance of_after)
{
    /* A side with no repeats is taken to vary as the other does. */
    double spread =
        (of_before.spread + of_after.spread) * (before->freedom && after->freedom ? 1 : 2);
    return fmax(SAMPLING_ERRORS * sqrt(of_before.sampling + of_after.sampling),
                students_t(before->freedom + after->freedom) * sqrt(spread));
}
