/* A span that "dump" ended belongs to that dump's phase, and one that "zero" ended is discarded.
 * One that ended with its process shares the fate of the verb that verbs.c finds for it. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "layout.h"
#include "recording/gaps.h"
#include "recording/index_reader.h"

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
    joined->work += json_number_value(json_object_get(span->details, "work_calls"));
    span->phase = *phase;
}

static void assign_dumps(struct recording *recording)
{
    struct id_map by_token = {0};
    for (size_t i = 0; i < recording->spans.count; i++) {
        struct recorded_span *span = &recording->spans.items[i];
        if (!span->details || span_ended_with_process(span) || span_ended_by(span, "zero"))
            continue;
        const char *token = details_text(span->details, "phase");
        uint64_t machine = recording->processes.items[span->process].machine;
        uint32_t alone = NONE;
        join(recording, span,
             token[0] ? id_map_slot(&by_token, (uintptr_t)token ^ machine << 48) : &alone,
             details_text(span->details, "label"));
        struct recorded_phase *phase = &recording->phases.items[span->phase];
        phase->dumped = phase->dumped && phase->dumped < span->end ? phase->dumped : span->end;
    }
    id_map_free(&by_token);
}

static void join_final(struct recording *recording, struct recorded_span *span,
                       uint32_t *by_machine, const char *label)
{
    join(recording, span, &by_machine[recording->processes.items[span->process].machine],
         intern(label));
    recording->phases.items[span->phase].is_final = true;
}

/* Whether the parent of a killed process went on to an exit of its own, in the last phase. */
static bool is_outlived(const struct recording *recording, const struct recorded_span *span)
{
    const struct recorded_process *processes = recording->processes.items;
    uint32_t first = processes[span->process].first_image;
    uint32_t parent = processes[first].parent;
    uint32_t last = parent == NONE ? NONE : processes[parent].last_ended;
    const struct recorded_span *exit = last == NONE ? NULL : &recording->spans.items[last];
    return exit && span_ended_with_process(exit) && exit->end >= span->end && exit->phase != NONE &&
           recording->phases.items[exit->phase].is_final;
}

/* A process that was killed just after a dump has no later time than that dump's. */
static void sort_after_previous_span(struct recording *recording, const struct recorded_span *span)
{
    uint32_t previous = recording->processes.items[span->process].last_ended;
    uint32_t before = previous == NONE ? NONE : recording->spans.items[previous].phase;
    struct recorded_phase *phases = recording->phases.items;
    if (before != NONE && before != span->phase && phases[span->phase].end <= phases[before].end)
        phases[span->phase].end = phases[before].end + 1;
}

static void assign_others(struct recording *recording, const struct verbs *verbs)
{
    AUTO_FREE uint32_t *exit = id_array(recording->folders.count);
    AUTO_FREE uint32_t *unfinished = id_array(recording->folders.count);
    for (size_t i = 0; i < recording->spans.count; i++) {
        struct recorded_span *span = &recording->spans.items[i];
        if (!span_ended_with_process(span))
            continue;
        const struct recorded_span *verb = verb_for_span(verbs, span);
        if (verb)
            span->phase = verb->phase;
        else
            join_final(recording, span, exit, RECORDING_LABEL_EXIT);
    }
    for (size_t i = 0; i < recording->spans.count; i++) {
        struct recorded_span *span = &recording->spans.items[i];
        if (span->details)
            continue;
        bool is_killed = recording->processes.items[span->process].cut_short == i;
        const struct recorded_span *verb = is_killed ? verb_for_span(verbs, span) : NULL;
        if (verb) {
            span->phase = verb->phase;
        } else if (is_killed && is_outlived(recording, span)) {
            join_final(recording, span, exit, RECORDING_LABEL_EXIT);
        } else {
            join_final(recording, span, unfinished, RECORDING_LABEL_UNFINISHED);
            sort_after_previous_span(recording, span);
        }
    }
}

/* What a process held at its exit still counts as live in the last phase, but in no other. */
static void note_when_gone(struct recording *recording)
{
    for (size_t i = 0; i < recording->processes.count; i++) {
        struct recorded_process *process = &recording->processes.items[i];
        uint32_t last = process->cut_short != NONE ? process->cut_short : process->last_ended;
        const struct recorded_span *span = last == NONE ? NULL : &recording->spans.items[last];
        if (!span || (span->details && !span_ended_with_process(span)))
            continue;
        if (process->has_successor || span_ended_by(span, "exec") || span->phase == NONE ||
            !recording->phases.items[span->phase].is_final)
            process->gone = span->end;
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

/* For "run --keep". While the program runs, the final phases are still to change, and don't count.
 */
static void drop_old_phases(struct recording *recording)
{
    bool is_running = recording_is_running(recording);
    size_t old = recording->phases.count;
    for (int64_t kept = 0; old > 0 && kept < recording->keep; old--)
        kept += !is_running || !recording->phases.items[old - 1].is_final;
    if (recording->keep == 0 || old == 0)
        return;
    recording->expired_until = recording->phases.items[old - 1].end;
    recording->phases.count -= old;
    memmove(recording->phases.items, recording->phases.items + old,
            recording->phases.count * sizeof(*recording->phases.items));
    for (size_t i = 0; i < recording->spans.count; i++) {
        uint32_t *phase = &recording->spans.items[i].phase;
        *phase = *phase == NONE || *phase < old ? NONE : *phase - old;
    }
}

void recording_assign_phases(struct recording *recording)
{
    struct verbs *verbs = verbs_index(recording);
    assign_dumps(recording);
    assign_others(recording, verbs);
    note_when_gone(recording);
    order_phases(recording);
    drop_old_phases(recording);
    gaps_find(recording, verbs);
    verbs_free(verbs);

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
