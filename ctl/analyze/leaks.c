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

static int compare_levels(const void *left, const void *right)
{
    const struct leak_level *a = left, *b = right;
    return ORDER(a->phase, b->phase);
}

/* Each thread, size class and process has brought a level of its own. */
static void merge_levels(struct leak *leak)
{
    VECTOR_SORT(leak->levels, compare_levels);
    struct leak_level *levels = leak->levels.items;
    size_t kept = 0;
    for (size_t i = 0; i < leak->levels.count; i++) {
        if (kept > 0 && levels[kept - 1].phase == levels[i].phase)
            levels[kept - 1].live += levels[i].live;
        else
            levels[kept++] = levels[i];
    }
    leak->levels.count = kept;
}

static void find_trend(struct leak *leak, size_t count)
{
    struct leak_level first = {0}, highest = {0};
    double at_end = 0;
    for (size_t i = 0; i < leak->levels.count && leak->levels.items[i].phase < count; i++) {
        struct leak_level level = leak->levels.items[i];
        at_end = level.phase == count - 1 ? level.live : 0;
        if (level.live > highest.live) {
            first = leak->rises++ ? first : level;
            highest = level;
        }
    }
    if (leak->rises < 2 || at_end <= first.live)
        return;
    leak->growth = (at_end - first.live) / (double)(count - 1 - first.phase);
    leak->trend = highest.phase == count - 1 ? TREND_GROWING : TREND_GREW;
}

static int compare_leaks(const void *left, const void *right)
{
    const struct leak *a = left, *b = right;
    double order = (int)b->trend - (int)a->trend;
    order = order != 0 || a->trend != TREND_GROWING ? order : b->growth - a->growth;
    order = order ?: (b->lost > 0) - (a->lost > 0);
    order = order ?: a->is_mapping - b->is_mapping;
    order = order ?: b->live - a->live;
    return ORDER(order, 0) ?: ORDER(a->node, b->node);
}

struct holding {
    uint32_t leak;
    const char *holder;
    double bytes;
};

/* A row's holder is the one that held most over all the searches. */
static void add_search(struct measure live, const struct metric *lost, const uint32_t *leak_ids,
                       struct leaks *leaks)
{
    const struct profile *profile = live.profile;
    VECTOR(struct holding) holdings = {0};
    struct id_map holding_ids = {0}, holder_ids = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint32_t leak = leak_ids[sample->node];
        if (leak == NONE)
            continue;
        leaks->all.items[leak].lost += lost->values[i] / profile->per;
        if (!sample->held_by)
            continue;
        uint32_t *holder = id_map_slot(&holder_ids, (uintptr_t)sample->held_by);
        *holder = *holder == NONE ? i : *holder;
        uint32_t *id = id_map_slot(&holding_ids, id_pair(leak, *holder));
        if (*id >= holdings.count) {
            *id = holdings.count;
            VECTOR_PUSH(holdings, (struct holding){leak, sample->held_by, 0});
        }
        holdings.items[*id].bytes += (live.metric->phase_values ?: live.metric->values)[i];
    }
    AUTO_FREE double *most = xcalloc(leaks->all.count, sizeof(double));
    for (const struct holding *each = holdings.items; each < holdings.items + holdings.count;
         each++) {
        if (each->bytes > most[each->leak]) {
            most[each->leak] = each->bytes;
            leaks->all.items[each->leak].held_by = each->holder;
        }
    }
    free(holdings.items);
    id_map_free(&holding_ids);
    id_map_free(&holder_ids);
}

static void gather(struct measure live, struct leaks *leaks)
{
    const struct profile *profile = live.profile;
    bool is_mapping = strcmp(live.metric->name, "mapped") == 0;
    const struct metric *blocks = is_mapping || strcmp(live.metric->name, "lost") == 0
                                      ? NULL
                                      : profile_find_heap_metric(profile, "live-blocks");
    const struct metric *lost = is_mapping ? NULL : profile_find_metric(profile, "lost");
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
                                      .is_mapping = is_mapping, .lost = lost ? 0 : NAN});
        }
        struct leak *leak = &leaks->all.items[*id];
        VECTOR_PUSH(leak->levels,
                    (struct leak_level){columns[profile->sources.items[sample->source].phase],
                                        levels[i] / profile->per});
        leak->live += live.metric->values[i] / profile->per;
        leak->blocks += blocks ? blocks->values[i] / profile->per : 0;
    }
    leaks->has_lost |= lost != NULL;
    if (lost)
        add_search(live, lost, leak_ids, leaks);
}

struct leaks leaks_find(struct measure live)
{
    struct leaks leaks = {0};
    leaks.phase_count = profile_phases(live.profile, &leaks.phases);
    gather(live, &leaks);
    struct measure mapped = {live.profile, profile_find_metric(live.profile, "mapped")};
    if (mapped.metric && strcmp(live.metric->name, "live") == 0)
        gather(mapped, &leaks);
    size_t working = count_working_phases(live.profile, &leaks), kept = 0;
    for (size_t i = 0; i < leaks.all.count; i++) {
        struct leak *leak = &leaks.all.items[i];
        merge_levels(leak);
        find_trend(leak, working);
        if (leak->live != 0 || leak->trend == TREND_GROWING)
            leaks.all.items[kept++] = *leak;
        else
            free(leak->levels.items);
    }
    leaks.all.count = kept;
    for (size_t i = 0; i < kept; i++)
        leaks.has_mappings |= leaks.all.items[i].is_mapping;
    if (kept > 0)
        qsort(leaks.all.items, kept, sizeof(*leaks.all.items), compare_leaks);
    return leaks;
}

void leaks_free(struct leaks *leaks)
{
    for (size_t i = 0; i < leaks->all.count; i++)
        free(leaks->all.items[i].levels.items);
    free(leaks->all.items);
    free(leaks->phases);
}
