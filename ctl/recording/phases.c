/* A span that "dump" ended belongs to that dump's phase, and one that "zero" ended is discarded. A
 * span that ended with its process (exit or exec) is treated like the next span that a verb ended
 * in a relative: an ancestor, an image that an ancestor became by exec, or a descendant, such as
 * the daemon that it forked. */
#include "recording/phases.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "layout.h"

/* A damaged index could have a loop. Real trees are a few processes deep. */
enum { ANCESTORS_MAX = 128 };

struct verb_end {
    int64_t time;
    uint32_t span;
};

NAMED_VECTOR(span_list, struct verb_end);

/* By process: the spans that a verb ended, sorted by their ends. */
struct verb_ends {
    struct span_list own;    /* in it, and in the later images of its pid */
    struct span_list family; /* in it, and in all its descendants */
};

static bool ended_by(const struct recorded_span *span, const char *reason)
{
    return strcmp(details_text(span->details, "reason"), reason) == 0;
}

static bool ended_with_process(const struct recorded_span *span)
{
    return ended_by(span, "exit") || ended_by(span, "exec");
}

/* Puts a span into *phase, which is made first if it is NONE. */
static void join(struct recording *recording, struct recorded_span *span, uint32_t *phase,
                 const char *label)
{
    if (*phase == NONE) {
        *phase = recording->phases.count;
        VECTOR_PUSH(
            recording->phases,
            (struct recorded_phase){label, span->start, span->end,
                                    .machine = recording->processes.items[span->process].machine});
    }
    struct recorded_phase *joined = &recording->phases.items[*phase];
    joined->start = span->start < joined->start ? span->start : joined->start;
    joined->end = span->end > joined->end ? span->end : joined->end;
    double work = json_number_value(json_object_get(span->details, "work"));
    joined->work = work > joined->work ? work : joined->work;
    span->phase = *phase;
}

static void list_verb_end(const struct recording *recording, struct verb_ends *ends, uint32_t span)
{
    uint32_t process = recording->spans.items[span].process;
    int pid = recording->processes.items[process].pid;
    struct verb_end end = {recording->spans.items[span].end, span};
    for (int depth = 0; process != NONE && depth < ANCESTORS_MAX; depth++) {
        VECTOR_PUSH(ends[process].family, end);
        if (recording->processes.items[process].pid == pid)
            VECTOR_PUSH(ends[process].own, end);
        process = recording->processes.items[process].parent;
    }
}

static int compare_verb_ends(const void *left, const void *right)
{
    const struct verb_end *a = left, *b = right;
    return ORDER(a->time, b->time) ?: ORDER(a->span, b->span);
}

static void assign_dumps(struct recording *recording, struct verb_ends *ends)
{
    CLEANUP(id_map_free) struct id_map by_token = {0};
    for (size_t i = 0; i < recording->spans.count; i++) {
        struct recorded_span *span = &recording->spans.items[i];
        if (!span->details || ended_with_process(span))
            continue;
        list_verb_end(recording, ends, i);
        const char *token = details_text(span->details, "phase");
        uint64_t machine = recording->processes.items[span->process].machine;
        uint32_t alone = NONE;
        if (!ended_by(span, "zero"))
            join(recording, span,
                 token[0] ? id_map_slot(&by_token, (uintptr_t)token ^ machine << 48) : &alone,
                 details_text(span->details, "label"));
    }
    for (size_t i = 0; i < recording->processes.count; i++) {
        VECTOR_SORT(ends[i].own, compare_verb_ends);
        VECTOR_SORT(ends[i].family, compare_verb_ends);
    }
}

static const struct recorded_span *next_verb_end(const struct recording *recording,
                                                 const struct verb_ends *ends,
                                                 const struct recorded_span *span)
{
    const struct recorded_span *next = NULL;
    uint32_t process = span->process;
    for (int depth = 0; process != NONE && depth < ANCESTORS_MAX; depth++) {
        const struct span_list *list = depth == 0 ? &ends[process].family : &ends[process].own;
        size_t first = VECTOR_UPPER_BOUND(*list, time, span->end - 1);
        if (first < list->count && (!next || list->items[first].time < next->end))
            next = &recording->spans.items[list->items[first].span];
        process = recording->processes.items[process].parent;
    }
    return next;
}

static void assign_others(struct recording *recording, const struct verb_ends *ends)
{
    AUTO_FREE uint32_t *exit = id_array(recording->folders.count);
    AUTO_FREE uint32_t *unfinished = id_array(recording->folders.count);
    for (size_t i = 0; i < recording->spans.count; i++) {
        struct recorded_span *span = &recording->spans.items[i];
        uint32_t machine = recording->processes.items[span->process].machine;
        if (!span->details) {
            join(recording, span, &unfinished[machine], intern(RECORDING_LABEL_UNFINISHED));
        } else if (ended_with_process(span)) {
            const struct recorded_span *next = next_verb_end(recording, ends, span);
            if (next)
                span->phase = next->phase;
            else
                join(recording, span, &exit[machine], intern(RECORDING_LABEL_EXIT));
        }
    }
}

static int compare_phases(const void *left, const void *right, void *context)
{
    const struct recorded_phase *phases = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return ORDER(phases[a].end, phases[b].end) ?: ORDER(a, b);
}

/* Machines' clocks may differ, so a phase that doesn't overlap its namesake adds no time to it. */
static void merge_times(struct recorded_phase *merged, const struct recorded_phase *other)
{
    if (other->start <= merged->end && merged->start <= other->end) {
        merged->start = other->start < merged->start ? other->start : merged->start;
        merged->end = other->end > merged->end ? other->end : merged->end;
    } else if (other->end - other->start > merged->end - merged->start) {
        merged->start = other->start;
        merged->end = other->end;
    }
}

/* Sorts the phases by their ends, and merges the Nth with a label on each machine. */
static void order_phases(struct recording *recording)
{
    size_t count = recording->phases.count, kept = 0;
    AUTO_FREE uint32_t *order = id_array(count), *rank = id_array(count);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_phases, recording->phases.items);
    struct recorded_phase *sorted = xcalloc(recording->phases.capacity, sizeof(*sorted));
    struct id_map labels = {0}, repeats = {0}, merged = {0};
    for (size_t i = 0; i < count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[order[i]];
        uint32_t *label = id_map_slot(&labels, (uintptr_t)phase->label);
        *label = *label == NONE ? i : *label;
        uint32_t repeat = ++*id_map_slot(&repeats, id_pair(*label, phase->machine)); /* from 0 */
        uint32_t *position = id_map_slot(&merged, id_pair(*label, repeat));
        if (*position == NONE)
            sorted[ *position = kept++] = *phase;
        else if (phase->work > 0 && sorted[*position].work > 0)
            sorted[*position].work += phase->work;
        else /* Some of the costs would have no work to go with them. */
            sorted[*position].work = 0;
        merge_times(&sorted[*position], phase);
        rank[order[i]] = *position;
    }
    id_map_free(&labels);
    id_map_free(&repeats);
    id_map_free(&merged);
    free(recording->phases.items);
    recording->phases.items = sorted;
    recording->phases.count = kept;
    for (size_t i = 0; i < recording->spans.count; i++)
        if (recording->spans.items[i].phase != NONE)
            recording->spans.items[i].phase = rank[recording->spans.items[i].phase];
}

void recording_assign_phases(struct recording *recording)
{
    AUTO_FREE struct verb_ends *ends = xcalloc(recording->processes.count, sizeof(*ends));
    assign_dumps(recording, ends);
    assign_others(recording, ends);
    for (size_t i = 0; i < recording->processes.count; i++) {
        free(ends[i].own.items);
        free(ends[i].family.items);
    }
    order_phases(recording);

    size_t kept = 0;
    for (size_t i = 0; i < recording->parts.count; i++) {
        struct recorded_part *part = &recording->parts.items[i];
        part->phase = recording->spans.items[part->span].phase;
        if (part->phase == NONE)
            recorded_part_free(part);
        else
            recording->parts.items[kept++] = *part;
    }
    recording->parts.count = kept;
}
