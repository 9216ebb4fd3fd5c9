#include "analyze/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/causes.h"
#include "analyze/noise.h"
#include "load/work.h"
#include "model/amount.h"

enum { FINDINGS_MAX = 8, ENOUGH_SAMPLES = 100 };

struct side {
    struct measure measure;
    struct function_cost *costs;
    struct noise noise;
};

struct ranked_cause {
    const char *sentence;
    double weight;
};

struct comparison {
    struct side before, after;
    enum cost_order order;
    struct causes *causes;
    VECTOR(struct ranked_cause) findings;
    struct diff *diff;
};

bool change_is_noise(struct change change)
{
    return change.noise > 0 && fabs(change.after - change.before) <= change.noise;
}

/* Division by the work leaves figures that differ in their last bits only. */
static double size_of(struct change change)
{
    double size = fabs(change.after - change.before);
    return size > 1e-14 * fabs(change.before) ? size : 0;
}

int diff_check_comparable(struct measure before, struct measure after)
{
    const char *old_caches = before.profile->caches, *new_caches = after.profile->caches;
    if (old_caches[0] && new_caches[0] && old_caches != new_caches)
        return fail("the two profiles simulated different caches, and cannot be compared:\n"
                    "  %s\n  %s\nrecord both with the same --I1, --D1 and --LL, as "
                    "\"profctl run --callgrind\" does",
                    intern_printable(old_caches), intern_printable(new_caches));
    if (before.metric->unit != after.metric->unit)
        return fail("the two profiles measure %s in different units",
                    intern_printable(after.metric->name));
    return 0;
}

static struct change change_of(const struct comparison *comparison, uint32_t before, uint32_t after,
                               enum cost_order cost)
{
    const struct side *sides[] = {&comparison->before, &comparison->after};
    uint32_t functions[] = {before, after};
    double values[2] = {0};
    struct variance variances[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (functions[i] == NONE)
            continue;
        const struct function_cost *costs = &sides[i]->costs[functions[i]];
        values[i] = cost == ORDER_BY_SELF ? costs->self : costs->total;
        variances[i] = (cost == ORDER_BY_SELF ? sides[i]->noise.self
                                              : sides[i]->noise.inclusive)[functions[i]];
    }
    return (struct change){
        values[0], values[1],
        noise_margin(&sides[0]->noise, variances[0], &sides[1]->noise, variances[1])};
}

static void compare_function(struct comparison *comparison, uint32_t before, uint32_t after)
{
    struct diff_row row = {
        .function = after != NONE ? comparison->after.costs[after].function
                                  : comparison->before.costs[before].function,
        .self = change_of(comparison, before, after, ORDER_BY_SELF),
        .total = change_of(comparison, before, after, ORDER_BY_TOTAL),
    };
    struct change shown = comparison->order == ORDER_BY_SELF ? row.self : row.total;
    struct cause cause = causes_explain(comparison->causes, before, after, shown);
    row.cause = cause.text;
    if (size_of(shown) == 0 && !cause.is_inlining)
        return;
    VECTOR_PUSH(comparison->diff->rows, row);
    if (!cause.text[0])
        return;
    /* The price of a call that was inlined shows in the caller too, so all its cost counts. */
    double weight = cause.is_inlining ? fmax(row.total.before, row.total.after) : size_of(shown);
    const char *place = cause.place[0] ? intern_format(" (%s)", cause.place) : "";
    VECTOR_PUSH(comparison->findings,
                (struct ranked_cause){intern_format("%s%s%s %s", row.function->name, place,
                                                    cause.is_inlining ? "" : ":", cause.text),
                                      weight});
}

static void compare_functions(struct comparison *comparison)
{
    const struct profile *before = comparison->before.measure.profile;
    const struct profile *after = comparison->after.measure.profile;
    for (size_t i = 0; i < after->functions.count; i++)
        compare_function(
            comparison,
            id_map_get(&before->function_ids, (uintptr_t)after->functions.items[i].name), i);
    for (size_t i = 0; i < before->functions.count; i++)
        if (id_map_get(&after->function_ids, (uintptr_t)before->functions.items[i].name) == NONE)
            compare_function(comparison, i, NONE);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct diff_row *a = left, *b = right;
    bool by_self = *(enum cost_order *)context == ORDER_BY_SELF;
    double order = by_self ? size_of(b->self) - size_of(a->self) : 0;
    order = order ?: size_of(b->total) - size_of(a->total);
    order = order ?: size_of(b->self) - size_of(a->self);
    return ORDER(order, 0) ?: strcmp(a->function->name, b->function->name);
}

static int compare_findings(const void *left, const void *right)
{
    const struct ranked_cause *a = left, *b = right;
    return a->weight != b->weight ? ORDER(b->weight, a->weight) : strcmp(a->sentence, b->sentence);
}

static void choose_findings(struct comparison *comparison)
{
    AUTO_FREE struct ranked_cause *findings = comparison->findings.items;
    if (!findings)
        return;
    qsort(findings, comparison->findings.count, sizeof(*findings), compare_findings);
    for (size_t i = 0; i < comparison->findings.count && i < FINDINGS_MAX; i++)
        if (findings[i].weight >= findings[0].weight / 100)
            sentences_add(&comparison->diff->findings, "%s", findings[i].sentence);
}

/* How many samples a side has; infinite if it is exact. */
static double sample_count(const struct side *side, double total)
{
    double ticks = quality_tick_count(side->measure.profile);
    if (ticks >= 0)
        return ticks;
    if (side->noise.sampled && side->noise.total.sampling > 0)
        return round(total * total / side->noise.total.sampling);
    return side->noise.sampled && total == 0 ? 0 : INFINITY;
}

static void warn_of_samples(const struct comparison *comparison, struct diff *diff)
{
    double before = sample_count(&comparison->before, diff->total.before);
    double after = sample_count(&comparison->after, diff->total.after);
    if (fmin(before, after) < ENOUGH_SAMPLES)
        sentences_add(
            &diff->warnings,
            "Too few samples of %s: the %s has %.0f. Record a longer run, or sample more often.",
            comparison->after.measure.metric->name, before <= after ? "baseline" : "new profile",
            fmin(before, after));
}

static uint64_t object_key(const struct function *function)
{
    return (uintptr_t)intern(basename(function->object));
}

/* Unnamed code is matched by its object's base name, so an object on one side only has no match. */
static bool has_rebuilt_unnamed_code(struct measure before, struct measure after)
{
    CLEANUP(id_map_free) struct id_map objects = {0};
    for (size_t i = 0; i < before.profile->functions.count; i++)
        *id_map_slot(&objects, object_key(&before.profile->functions.items[i])) = 0;
    for (size_t i = 0; i < after.profile->functions.count; i++) {
        const struct function *function = &after.profile->functions.items[i];
        if (!function->unnamed || !function->object[0] ||
            id_map_get(&objects, object_key(function)) == NONE)
            continue;
        const char *build = profile_build_id(after.profile, function->object);
        if (!build[0] || build != profile_build_id(before.profile, function->object))
            return quality_unnamed_share(before) > 1 && quality_unnamed_share(after) > 1;
    }
    return false;
}

static void warn(const struct comparison *comparison, struct diff *diff)
{
    const struct side *before = &comparison->before, *after = &comparison->after;
    const struct profile *old = before->measure.profile, *new = after->measure.profile;
    bool is_divided = new->per_work || old->per != new->per;
    warn_of_samples(comparison, diff);
    if (quality_tick_count(after->measure.profile) >= 0 && !before->noise.freedom &&
        !after->noise.freedom)
        sentences_add(
            &diff->warnings,
            "Noise is judged by sampling alone, and unchanged code can take twice as long in "
            "another run. Repeat a phase under one label to measure that.");
    if (!is_divided && work_differs(old->work, new->work))
        sentences_add(&diff->warnings,
                      "The work differs: %s in the baseline, and %s in the new profile. Compare "
                      "with --per work.",
                      amount(old->work, UNIT_COUNT).text, amount(new->work, UNIT_COUNT).text);
    else if (!is_divided && before->noise.repeats != after->noise.repeats)
        sentences_add(
            &diff->warnings,
            "The baseline adds up %zu repeats of a phase, and the new profile %zu; --base-per "
            "and --per make up for that, as does --per work.",
            before->noise.repeats, after->noise.repeats);
    if (has_rebuilt_unnamed_code(before->measure, after->measure))
        sentences_add(
            &diff->warnings,
            "Code with no name is matched by its offset, which holds only within one build.");
}

static struct side measure_side(struct measure measure)
{
    return (struct side){measure, function_costs(measure, EVERY_PHASE), noise_measure(measure)};
}

int diff_compute(struct measure before, struct measure after, enum cost_order order,
                 struct diff *diff)
{
    *diff = (struct diff){0};
    if (diff_check_comparable(before, after) < 0)
        return -1;
    struct comparison comparison = {measure_side(before), measure_side(after), order,
                                    causes_new(before, after), .diff = diff};
    struct noise *old_noise = &comparison.before.noise, *new_noise = &comparison.after.noise;
    diff->total =
        (struct change){measure_total(before, EVERY_PHASE), measure_total(after, EVERY_PHASE),
                        noise_margin(old_noise, old_noise->total, new_noise, new_noise->total)};
    compare_functions(&comparison);
    if (diff->rows.count > 0)
        qsort_r(diff->rows.items, diff->rows.count, sizeof(*diff->rows.items), compare_rows,
                &order);
    choose_findings(&comparison);
    warn(&comparison, diff);

    causes_free(comparison.causes);
    free(comparison.before.costs);
    free(comparison.after.costs);
    noise_free(old_noise);
    noise_free(new_noise);
    return 0;
}

void diff_free(struct diff *diff)
{
    free(diff->rows.items);
    free(diff->findings.items);
    free(diff->warnings.items);
    *diff = (struct diff){0};
}
