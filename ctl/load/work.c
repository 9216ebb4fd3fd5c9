#include "load/work.h"

#include <math.h>

enum { LABELS_NAMED = 3 };

static const char *describe_left_out(const struct recording *recording, const bool *selected)
{
    const char *list = "";
    size_t count = 0;
    for (size_t i = 0; i < recording->phases.count; i++)
        if (selected[i] && recording->phases.items[i].work == 0 && count++ < LABELS_NAMED)
            list = intern_format("%s%s#%zu %s", list, list[0] ? ", " : "", i + 1,
                                 recording->phases.items[i].label);
    const char *more =
        count > LABELS_NAMED ? intern_format(" and %zu more", count - LABELS_NAMED) : "";
    return count ? intern_format("Phases without --work are left out: %s%s.", list, more) : NULL;
}

struct work *work_by_phase(const char *path, const struct recording *recording, bool *selected,
                           const char **left_out)
{
    size_t count = recording ? recording->phases.count : 0;
    struct work *work = xcalloc(count, sizeof(*work));
    AUTO_FREE uint32_t *first_namesakes = id_array(count);
    struct id_map first_with_label = {0};
    *left_out = recording ? describe_left_out(recording, selected) : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        if (!(selected[i] &= phase->work > 0))
            continue;
        uint32_t *first = id_map_slot(&first_with_label, (uintptr_t)phase->label);
        first_namesakes[i] = *first = *first == NONE ? i : *first;
        work[i].own = phase->work;
        work[*first].of_label += phase->work;
    }
    for (size_t i = 0; i < count; i++)
        work[i].of_label = selected[i] ? work[first_namesakes[i]].of_label : 0;
    bool has_any = first_with_label.count > 0;
    id_map_free(&first_with_label);
    if (has_any)
        return work;
    free(work);
    fail(
        "%s: none of the chosen phases has an amount of work; give --work N to \"profctl dump\" "
        "or \"profctl phase\", or --work-fn to \"profctl run\", or divide by a number with --per N",
        path);
    return NULL;
}

bool work_differs(double first, double second)
{
    return first > 0 && second > 0 && fabs(first - second) > 0.01 * first;
}

void work_divide(struct profile *profile, const struct work *by_phase)
{
    struct source *sources = profile->sources.items;
    profile->per_work = true;
    for (size_t i = 0; i < profile->sources.count; i++) {
        sources[i].work = by_phase[sources[i].phase];
        profile->per = fmax(profile->per, sources[i].work.of_label);
    }
    for (size_t k = 0; k < profile->metrics.count; k++) {
        struct metric *metric = &profile->metrics.items[k];
        for (size_t i = 0; i < profile->samples.count; i++)
            metric->values[i] *=
                source_scale(profile, &sources[profile->samples.items[i].source], metric);
        for (size_t i = 0; i < profile->edges.count; i++)
            metric->edge_values[i] *=
                source_scale(profile, &sources[profile->edges.items[i].source], metric);
    }
}
