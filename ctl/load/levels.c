#include "load/levels.h"

static bool *choose_sources(const struct profile *profile, const struct metric *metric,
                            const double *totals, bool by_phase)
{
    bool *chosen = xcalloc(profile->sources.count, sizeof(*chosen));
    CLEANUP(id_map_free) struct id_map processes = {0}, best = {0};
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct source *source = &profile->sources.items[i];
        uint32_t *process = id_map_slot(&processes, (uintptr_t)source->process);
        *process = *process == NONE ? i : *process;
        uint32_t *rival = id_map_slot(&best, id_pair(*process, by_phase ? source->phase : 0));
        if (*rival != NONE && metric->kind == METRIC_PEAK && totals[i] < totals[*rival])
            continue;
        if (*rival != NONE)
            chosen[*rival] = false;
        chosen[i] = true;
        *rival = i;
    }
    return chosen;
}

bool *levels_settle(struct profile *profile, struct metric *metric)
{
    AUTO_FREE double *totals = xcalloc(profile->sources.count, sizeof(double));
    for (size_t i = 0; i < profile->samples.count; i++)
        totals[profile->samples.items[i].source] += metric->values[i];
    AUTO_FREE bool *in_phase = choose_sources(profile, metric, totals, true);
    bool *overall = choose_sources(profile, metric, totals, false);
    metric->phase_values = xcalloc(profile->samples.count, sizeof(double));
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t source = profile->samples.items[i].source;
        metric->phase_values[i] = in_phase[source] ? metric->values[i] : 0;
        metric->values[i] = overall[source] ? metric->values[i] : 0;
    }
    return overall;
}
