#include "load/levels.h"

#include <stdlib.h>
#include <string.h>

/* What matters here about a source. */
struct reading {
    uint32_t process; /* the same for all the images of one */
    uint32_t phase, machine;
    int64_t start, end;
    int64_t gone; /* when the image's memory ceased to count, or INT64_MAX */
    bool is_held; /* at the end of its phase */
    double total;
};

static struct reading read_part(const struct recording *recording, const struct source *source)
{
    const struct recorded_part *part = &recording->parts.items[source->part];
    const struct recorded_span *span = &recording->spans.items[part->span];
    const struct recorded_process *process = &recording->processes.items[part->process];
    const struct recorded_phase *phase = &recording->phases.items[part->phase];
    bool is_dumped = span_ended_by(span, "dump");
    /* A dump reaches one process after another. Their spans before and after it must not overlap.
     */
    int64_t end = is_dumped && phase->dumped > span->start && phase->dumped < span->end
                      ? phase->dumped
                      : span->end;
    bool is_held =
        is_dumped || (phase->is_final && !span_ended_by(span, "exec") && !process->has_successor);
    return (struct reading){process->first_image,
                            part->phase,
                            process->machine,
                            span->start,
                            end,
                            process->gone,
                            is_held,
                            0};
}

/* With no index, the processes lived side by side, and each one's dumps followed each other. */
static struct reading *read_sources(const struct profile *profile,
                                    const struct recording *recording, const struct metric *metric)
{
    struct reading *readings = xcalloc(profile->sources.count, sizeof(*readings));
    struct id_map processes = {0};
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct source *source = &profile->sources.items[i];
        uint32_t *process = id_map_slot(&processes, (uintptr_t)source->process);
        *process = *process == NONE ? i : *process;
        readings[i] = recording ? read_part(recording, source)
                                : (struct reading){*process, source->phase, .end = INT64_MAX,
                                                   .gone = INT64_MAX, .is_held = true};
        /* Only some dumps search for lost blocks, and a leak counts even if its process has ended.
         */
        if (recording && strcmp(metric->name, "lost") == 0) {
            readings[i].is_held =
                json_object_get(json_object_get(source->details, "totals"), "lost");
            readings[i].gone = INT64_MAX;
        }
    }
    id_map_free(&processes);
    for (size_t i = 0; i < profile->samples.count; i++)
        readings[profile->samples.items[i].source].total += metric->values[i];
    return readings;
}

static bool *choose_live(const struct reading *readings, size_t count, bool by_phase)
{
    bool *chosen = xcalloc(count, sizeof(*chosen));
    const struct reading *last = NULL; /* of the last phase */
    for (size_t i = 0; i < count; i++)
        last = !last || readings[i].phase >= last->phase ? &readings[i] : last;
    struct id_map seen = {0};
    for (size_t i = count; i-- > 0;) {
        const struct reading *reading = &readings[i];
        if (!last || !reading->is_held)
            continue;
        uint32_t *later =
            id_map_slot(&seen, id_pair(reading->process, by_phase ? reading->phase : 0));
        chosen[i] = *later == NONE &&
                    (by_phase || reading->phase == last->phase || reading->gone > last->end);
        *later = i;
    }
    id_map_free(&seen);
    return chosen;
}

/* A span's start or end. Each group of them, such as a phase on one machine, has its own peak. */
struct event {
    uint64_t group;
    int64_t time;
    bool is_start;
    uint32_t source;
};

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return ORDER(a->group, b->group)
               ?: ORDER(a->time, b->time)
                      ?: ORDER(a->is_start, b->is_start) ?: ORDER(a->source, b->source);
}

/* Takes one group's events, and chooses the spans that were open when their sum was highest. */
static void choose_overlapping(const struct reading *readings, const struct event *events,
                               size_t count, bool *chosen)
{
    double sum = 0, highest = -1;
    size_t last = 0;
    for (size_t i = 0; i < count; i++) {
        sum += readings[events[i].source].total * (events[i].is_start ? 1 : -1);
        if (events[i].is_start && sum >= highest) {
            highest = sum;
            last = i;
        }
    }
    for (size_t i = 0; i <= last; i++)
        chosen[events[i].source] = events[i].is_start;
}

/* Whatever the clock did, one process counts once: by its highest reading. */
static void keep_one_a_process(const struct reading *readings, size_t count, bool by_phase,
                               bool *chosen)
{
    struct id_map best = {0};
    for (size_t i = 0; i < count; i++) {
        if (!chosen[i])
            continue;
        uint32_t *rival =
            id_map_slot(&best, id_pair(readings[i].process, by_phase ? readings[i].phase : 0));
        chosen[i] = *rival == NONE || readings[i].total >= readings[*rival].total;
        if (chosen[i] && *rival != NONE)
            chosen[*rival] = false;
        *rival = chosen[i] ? i : *rival;
    }
    id_map_free(&best);
}

static bool *choose_peak(const struct reading *readings, size_t count, bool by_phase)
{
    bool *chosen = xcalloc(count, sizeof(*chosen));
    AUTO_FREE struct event *events = xcalloc(2 * count, sizeof(struct event));
    for (size_t i = 0; i < count; i++) {
        const struct reading *reading = &readings[i];
        uint64_t group = id_pair(reading->machine, by_phase ? reading->phase : 0);
        int64_t end = reading->end > reading->start ? reading->end : reading->start + 1;
        events[2 * i] = (struct event){group, reading->start, true, i};
        events[2 * i + 1] = (struct event){group, end, false, i};
    }
    qsort(events, 2 * count, sizeof(*events), compare_events);
    for (size_t first = 0, end = 0; first < 2 * count; first = end) {
        while (end < 2 * count && events[end].group == events[first].group)
            end++;
        choose_overlapping(readings, events + first, end - first, chosen);
    }
    keep_one_a_process(readings, count, by_phase, chosen);
    return chosen;
}

bool *levels_settle(struct profile *profile, const struct recording *recording,
                    struct metric *metric)
{
    AUTO_FREE struct reading *readings = read_sources(profile, recording, metric);
    bool *(*choose)(const struct reading *, size_t, bool) =
        metric->kind == METRIC_PEAK ? choose_peak : choose_live;
    AUTO_FREE bool *in_phase = choose(readings, profile->sources.count, true);
    bool *overall = choose(readings, profile->sources.count, false);
    metric->phase_values = xcalloc(profile->samples.count, sizeof(double));
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t source = profile->samples.items[i].source;
        metric->phase_values[i] = in_phase[source] ? metric->values[i] : 0;
        metric->values[i] = overall[source] ? metric->values[i] : 0;
    }
    return overall;
}
