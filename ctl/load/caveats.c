#include "load/caveats.h"

#include <math.h>
#include <string.h>

#include "load/levels.h"
#include "model/amount.h"

static void collect_from_source(struct profile *profile, const struct source *source)
{
    const char *reason;
    json_t *value;
    size_t i;
    if (source->dropped.reason)
        profile_count_dropped(profile, source->dropped.reason, source->dropped.count);
    json_object_foreach (json_object_get(source->details, "dropped"), reason, value)
        profile_count_dropped(profile, reason, json_number_value(value));
    json_array_foreach (json_object_get(source->details, "notes"), i, value)
        profile_note(profile, "%s", intern(json_string_value(value)));
    struct metric *cpu = profile_find_metric(profile, "cpu");
    if (cpu)
        cpu->overhead += json_number_value(json_object_get(source->details, "overhead")) *
                         source_scale(profile, source, cpu);
}

static void collect_errors(struct profile *profile, const struct recording *recording,
                           struct metric *metric, bool all_threads)
{
    bool is_level = metric->kind == METRIC_LEVEL || metric->kind == METRIC_PEAK;
    AUTO_FREE bool *counts = is_level ? levels_settle(profile, recording, metric) : NULL;
    for (size_t i = 0; i < profile->sources.count; i++) {
        const json_t *errors = json_object_get(profile->sources.items[i].details, "error");
        double error = json_number_value(json_object_get(errors, metric->name)) *
                       source_scale(profile, &profile->sources.items[i], metric);
        if (counts && !counts[i])
            continue;
        /* Bounds add up, and standard errors as their squares. */
        if (metric->kind == METRIC_PEAK)
            metric->error += error;
        else if (all_threads)
            metric->error = round(hypot(metric->error, error));
    }
}

static void note_unusable_binaries(struct profile *profile)
{
    enum { NAMED_MAX = 3 };
    size_t count = 0;
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        if (module->debug_fault)
            profile_note(profile,
                         "The debug information of %s can't be read (%s), so inlined functions and "
                         "lines may be missing.",
                         module->path, module->debug_fault);
        if (module->unusable && count++ < NAMED_MAX)
            profile_note(profile, "No names for %s: %s.", module->path, module->unusable);
    }
    if (count > NAMED_MAX)
        profile_note(profile, "No names for %zu more binaries.", count - NAMED_MAX);
    if (count > 0)
        profile_note(profile,
                     "--sysroot DIR takes binaries from a copy of the profiled machine's files.");
}

/* With many short processes, this can be a fifth of the kernel's count. */
static void note_exit_time(struct profile *profile, const struct recording *recording)
{
    enum { WORTH_A_NOTE = 10000000 };
    double time = 0;
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct recorded_part *part = &recording->parts.items[profile->sources.items[i].part];
        time += (double)span_exit_time(recording, &recording->spans.items[part->span]);
    }
    if (time >= WORTH_A_NOTE)
        profile_note(profile,
                     "Exits took another %s of CPU time in all, after the profiles had ended.",
                     amount(time, UNIT_NANOSECONDS).text);
}

/* By the index, since the profile may have been loaded with only some of its metrics. */
static bool has_recorded(const struct profile *profile, const char *metric)
{
    for (size_t i = 0; i < profile->sources.count; i++)
        if (json_object_get(json_object_get(profile->sources.items[i].details, "totals"), metric))
            return true;
    return false;
}

static const char *pool_in(const struct profile *profile)
{
    static const struct {
        const char *function, *pool;
    } signs[] = {{"palloc", "postgresql"},
                 {"MemoryContextAlloc", "postgresql"},
                 {"AllocSetContextCreateInternal", "postgresql"},
                 {"ngx_create_pool", "nginx"},
                 {"ngx_palloc", "nginx"},
                 {"ngx_pnalloc", "nginx"},
                 {"ngx_pcalloc", "nginx"},
                 {"apr_palloc", "apr"},
                 {"talloc_pool", "talloc"}};
    for (size_t i = 0; i < profile->functions.count; i++)
        for (size_t k = 0; k < COUNT_OF(signs); k++)
            if (strcmp(profile->functions.items[i].name, signs[k].function) == 0)
                return signs[k].pool;
    /* APR may map its refills, and then none of its functions is on a block's stack. */
    for (size_t i = 0; i < profile->modules.count; i++)
        if (strstr(profile->modules.items[i].path, "/libapr-1.so"))
            return "apr";
    return NULL;
}

/* A pool's refills are all that malloc sees of it. */
static void note_uncounted_pool(struct profile *profile)
{
    const char *pool = has_recorded(profile, "mapped") && !has_recorded(profile, "pool-allocs")
                           ? pool_in(profile)
                           : NULL;
    if (pool)
        profile_note(profile,
                     "The program has a pool, of which only the refills are counted; --pool %s "
                     "counts its blocks.",
                     pool);
}

void caveats_collect(struct profile *profile, const struct recording *recording, bool all_threads)
{
    for (size_t i = 0; i < profile->sources.count; i++)
        collect_from_source(profile, &profile->sources.items[i]);
    for (size_t i = 0; i < profile->metrics.count; i++)
        collect_errors(profile, recording, &profile->metrics.items[i], all_threads);
    if (recording && profile->kind == PROFILE_CPU)
        note_exit_time(profile, recording);
    note_unusable_binaries(profile);
    note_uncounted_pool(profile);
}
