#include "analyze/leaks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"

/* The exit phase is left out of trends: it repeats no work, and may free what had been growing. */
static size_t count_working_phases(const struct profile *profile, const struct leaks *leaks)
{
    for (size_t i = 0; i < profile->sources.count && leaks->phase_count > 2; i++) {
        const struct source *source = &profile->sources.items[i];
        if (source->phase == leaks->phases[leaks->phase_count - 1] &&
            strcmp(source->label, RECORDING_LABEL_EXIT) == 0)
            return leaks->phase_count - 1;
    }
    return leaks->phase_count;
}

static void find_trend(struct leak *leak, size_t count)
{
    double high = 0;
    size_t first = 0, last = 0;
    for (size_t i = 0; i < count; i++) {
        if (leak->levels[i] > high) {
            first = leak->rises++ ? first : i;
            last = i;
            high = leak->levels[i];
        }
    }
    if (leak->rises < 2 || leak->levels[count - 1] <= leak->levels[first])
        return;
    leak->growth = (leak->levels[count - 1] - leak->levels[first]) / (double)(count - 1 - first);
    leak->trend = last == count - 1 ? TREND_GROWING : TREND_GREW;
}

static int compare_leaks(const void *left, const void *right)
{
    const struct leak *a = left, *b = right;
    double order = (int)b->trend - (int)a->trend;
    order = order != 0 || a->trend != TREND_GROWING ? order : b->growth - a->growth;
    order = order ?: b->live - a->live;
    return ORDER(order, 0) ?: ORDER(a->node, b->node);
}

static void gather(struct measure live, struct leaks *leaks)
{
    const struct profile *profile = live.profile;
    const struct metric *blocks = profile_find_heap_metric(profile, "live-blocks");
    const double *levels =
        live.metric->phase_values ? live.metric->phase_values : live.metric->values;
    AUTO_FREE uint32_t *leak_ids = id_array(profile->nodes.count);
    AUTO_FREE uint32_t *columns = id_array(leaks->phases[leaks->phase_count - 1] + 1);
    for (size_t i = 0; i < leaks->phase_count; i++)
        columns[leaks->phases[i]] = i;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (levels[i] == 0)
            continue;
        uint32_t *id = &leak_ids[sample->node];
        if (*id >= leaks->all.count) {
            *id = leaks->all.count;
            VECTOR_PUSH(leaks->all,
                        (struct leak){sample->node, .blocks = blocks ? 0 : NAN,
                                      .levels = xcalloc(leaks->phase_count, sizeof(double))});
        }
        struct leak *leak = &leaks->all.items[*id];
        leak->levels[columns[profile->sources.items[sample->source].phase]] +=
            levels[i] / profile->per;
        leak->live += live.metric->values[i] / profile->per;
        leak->blocks += blocks ? blocks->values[i] / profile->per : 0;
    }
}

struct leaks leaks_find(struct measure live)
{
    struct leaks leaks = {0};
    leaks.phase_count = profile_phases(live.profile, &leaks.phases);
    gather(live, &leaks);
    size_t working = count_working_phases(live.profile, &leaks), kept = 0;
    for (size_t i = 0; i < leaks.all.count; i++) {
        struct leak *leak = &leaks.all.items[i];
        find_trend(leak, working);
        if (leak->live != 0 || leak->trend == TREND_GROWING)
            leaks.all.items[kept++] = *leak;
        else
            free(leak->levels);
    }
    leaks.all.count = kept;
    if (kept > 0)
        qsort(leaks.all.items, kept, sizeof(*leaks.all.items), compare_leaks);
    return leaks;
}

void leaks_free(struct leaks *leaks)
{
    for (size_t i = 0; i < leaks->all.count; i++)
        free(leaks->all.items[i].levels);
    free(leaks->all.items);
    free(leaks->phases);
}
