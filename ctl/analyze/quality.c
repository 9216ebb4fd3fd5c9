#include "analyze/quality.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/amount.h"

/* Below these, a caveat doesn't change how a table reads. */
enum { MINOR_PERCENT = 5, PLENTY_OF_SAMPLES = 1000, MOSTLY_PERCENT = 50 };

/* The mean size of a sample's blocks. */
static double block_size(const struct metric *blocks, const struct metric *bytes,
                         const struct sample *sample, size_t i)
{
    if (blocks && bytes && blocks->values[i] > 0 && bytes->values[i] > 0)
        return bytes->values[i] / blocks->values[i];
    return sample->size ? 0.75 * (double)sample->size : 1;
}

/* A sum of k samples of weight w has the variance k * w * w, which is the sum times w. */
double *sampling_variances(struct measure measure)
{
    const struct profile *profile = measure.profile;
    const struct metric *ticks = profile_ticks(profile);
    const struct metric *blocks = profile_find_heap_metric(profile, "allocs");
    const struct metric *bytes = profile_find_heap_metric(profile, "bytes");
    double *variances = xcalloc(profile->samples.count, sizeof(*variances));
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const struct source *source = &profile->sources.items[sample->source];
        double value = fabs(measure.metric->values[i]);
        if (source->sampled_in_time && ticks && ticks->values[i] > 0) {
            variances[i] = value * value / ticks->values[i];
        } else if (source->sampling_gap > 0) {
            /* A block is sampled with probability p and weighs 1/p: its variance is (1-p)/p. */
            double size = block_size(blocks, bytes, sample, i);
            double odds_against = 1 / expm1(size / source->sampling_gap);
            variances[i] = value * odds_against * (measure.metric->unit == UNIT_BYTES ? size : 1);
        }
        variances[i] *= source_scale(profile, source, measure.metric);
    }
    return variances;
}

static double largest_sampling_gap(const struct profile *profile)
{
    double gap = 0;
    for (size_t i = 0; i < profile->sources.count; i++)
        gap = fmax(gap, profile->sources.items[i].sampling_gap);
    return gap;
}

double quality_error(struct measure measure)
{
    if (measure.metric->error > 0 || largest_sampling_gap(measure.profile) == 0)
        return measure.metric->error / measure.profile->per;
    AUTO_FREE double *variances = sampling_variances(measure);
    double variance = 0;
    for (size_t i = 0; i < measure.profile->samples.count; i++)
        variance += variances[i];
    return round(sqrt(variance)) / measure.profile->per;
}

double quality_unnamed_share(struct measure measure)
{
    const struct profile *profile = measure.profile;
    bool has_unnamed = false;
    for (size_t i = 0; i < profile->functions.count; i++)
        has_unnamed |= profile->functions.items[i].unnamed;
    double unnamed = 0, whole = 0;
    for (size_t i = 0; has_unnamed && i < profile->samples.count; i++) {
        uint32_t function = node_frame(profile, profile->samples.items[i].node)->function;
        whole += fabs(measure.metric->values[i]);
        if (function != NONE && profile->functions.items[function].unnamed)
            unnamed += fabs(measure.metric->values[i]);
    }
    return whole > 0 ? 100 * unnamed / whole : 0;
}

double quality_tick_count(const struct profile *profile)
{
    const struct metric *ticks = profile_ticks(profile);
    if (!ticks || profile->sources.count == 0 || !profile->sources.items[0].sampled_in_time)
        return -1;
    double count = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        count +=
            ticks->values[i] /
            source_scale(profile, &profile->sources.items[profile->samples.items[i].source], ticks);
    return round(count);
}

static void describe_estimate(struct measure measure, bool with_ticks, struct sentences *sentences)
{
    const struct metric *metric = measure.metric;
    double gap = largest_sampling_gap(measure.profile), error = quality_error(measure);
    double ticks = quality_tick_count(measure.profile);
    if (gap > 0)
        sentences_add(sentences,
                      "Heap figures are estimates, from one sample for every %s allocated.",
                      amount(gap, UNIT_BYTES).text);
    bool is_minor = sentences->brief && 100 * error < fabs(measure_total(measure, EVERY_PHASE));
    if (error > 0 && !is_minor)
        sentences_add(sentences,
                      metric->kind == METRIC_PEAK && gap == 0
                          ? "The total of %s is right to within %s."
                          : "The total of %s has a standard error of %s.",
                      metric->name, amount(error, metric->unit).text);
    if (with_ticks && ticks > 0 && !(sentences->brief && ticks >= PLENTY_OF_SAMPLES) &&
        strcmp(metric->name, "samples") != 0 &&
        strncmp(metric->name, "lock-", strlen("lock-")) != 0)
        sentences_add(sentences, "The shares of %s are estimates, from %s samples.", metric->name,
                      amount(ticks, UNIT_COUNT).text);
}

static size_t count_peaking_processes(struct measure measure)
{
    const struct profile *profile = measure.profile;
    struct id_map seen = {0};
    for (size_t i = 0; i < profile->samples.count; i++)
        if (measure.metric->values[i] > 0)
            *id_map_slot(
                &seen,
                (uintptr_t)profile->sources.items[profile->samples.items[i].source].process) = 0;
    size_t count = seen.count;
    id_map_free(&seen);
    return count;
}

static void say_how_to_get_names(struct measure measure, struct sentences *sentences)
{
    const struct profile *profile = measure.profile;
    AUTO_FREE double *costs = xcalloc(profile->modules.count, sizeof(double));
    uint32_t costliest = NONE;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct frame *frame = node_frame(profile, profile->samples.items[i].node);
        if (frame->function == NONE || frame->module == NONE ||
            !profile->functions.items[frame->function].unnamed)
            continue;
        costs[frame->module] += fabs(measure.metric->values[i]);
        costliest = costliest == NONE || costs[frame->module] > costs[costliest] ? frame->module
                                                                                 : costliest;
    }
    const struct module *module = costliest == NONE ? NULL : &profile->modules.items[costliest];
    if (module && !module->unusable && module->path[0] != '[')
        sentences_add(sentences,
                      "To get names for %s, build it with -g and don't strip it, install its debug "
                      "package, or set DEBUGINFOD_URLS.",
                      basename(module->path));
}

static bool has_much_generated_code(struct measure measure)
{
    const struct profile *profile = measure.profile;
    double generated = 0, whole = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct frame *frame = node_frame(profile, profile->samples.items[i].node);
        whole += fabs(measure.metric->values[i]);
        if (frame->module == NONE && frame->function != NONE && frame->address &&
            profile->functions.items[frame->function].unnamed)
            generated += fabs(measure.metric->values[i]);
    }
    return 100 * generated > MINOR_PERCENT * whole;
}

/* A brief comparison has its own words for few samples, and both its sides leave overhead out. */
static void describe(struct measure measure, bool is_brief_comparison, struct sentences *sentences)
{
    const struct profile *profile = measure.profile;
    const struct metric *metric = measure.metric;
    describe_estimate(measure, !is_brief_comparison, sentences);
    if (metric->kind == METRIC_PEAK && count_peaking_processes(measure) > 1)
        sentences_add(sentences, "The peaks of several processes are added up, and need not have "
                                 "come at the same time.");
    for (size_t i = 0; i < profile->dropped.count; i++)
        sentences_add(sentences, "Incomplete: %s dropped (%s).",
                      amount(profile->dropped.items[i].count, UNIT_COUNT).text,
                      profile->dropped.items[i].reason);
    double unnamed = sentences->without_unnamed ? 0 : quality_unnamed_share(measure);
    if (unnamed >= (sentences->brief ? MINOR_PERCENT : 0.05))
        sentences_add(sentences, "%.1f%% of %s is in code with no name.", unnamed, metric->name);
    if (unnamed >= MOSTLY_PERCENT)
        say_how_to_get_names(measure, sentences);
    if (unnamed >= MINOR_PERCENT && has_much_generated_code(measure))
        sentences_add(sentences,
                      "To get names for generated code, run Node with --perf-basic-prof, Python "
                      "with -X perf, or Java with -XX:+UnlockDiagnosticVMOptions "
                      "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer.");
    double minor_overhead =
        sentences->brief ? measure_total(measure, EVERY_PHASE) * profile->per * MINOR_PERCENT / 100
                         : 0;
    if (!is_brief_comparison && metric->overhead > minor_overhead && metric->kind != METRIC_CALLS)
        sentences_add(sentences, "The agent's own overhead, %s of %s, is not included.",
                      amount(metric->overhead / profile->per, metric->unit).text, metric->name);
    for (size_t i = 0; i < profile->notes.count; i++)
        sentences_add(sentences, "%s", profile->notes.items[i]);
}

void quality_describe(struct measure measure, struct sentences *sentences)
{
    describe(measure, false, sentences);
}

static void add_with_side(const struct sentences *own, const struct sentences *other,
                          const char *side, struct sentences *sentences)
{
    for (size_t i = 0; i < own->count; i++) {
        bool is_shared = false;
        for (size_t k = 0; k < other->count; k++)
            is_shared |= other->items[k] == own->items[i];
        sentences_add(sentences, "%s%s", is_shared ? "" : side, own->items[i]);
    }
}

void quality_describe_both(struct measure before, struct measure after, struct sentences *sentences)
{
    struct sentences of_before = {.brief = sentences->brief}, of_after = of_before;
    describe(before, sentences->brief, &of_before);
    describe(after, sentences->brief, &of_after);
    add_with_side(&of_before, &of_after, "Baseline: ", sentences);
    add_with_side(&of_after, &of_before, "New: ", sentences);
    free(of_before.items);
    free(of_after.items);
}
