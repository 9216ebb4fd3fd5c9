#include "recording/verbs.h"

#include <stdlib.h>
#include <string.h>

#include "layout.h"

/* A damaged index could have a loop. Real trees are a few processes deep. */
enum { ANCESTORS_MAX = 128 };

struct verb_end {
    int64_t time;
    uint32_t span;
};

NAMED_VECTOR(end_list, struct verb_end);

/* The spans that a verb ended, sorted by their ends. */
struct process_ends {
    struct end_list own;    /* in it, and in the later images of its pid */
    struct end_list family; /* in it, and in all its descendants */
    struct end_list tree;   /* for a root: each verb that went to the whole tree, once */
};

struct verbs {
    const struct recording *recording;
    struct process_ends *ends;         /* by process */
    struct id_map first_span, absence; /* by token */
};

static uint64_t token_key(uint32_t machine, const char *token)
{
    return (uintptr_t)token ^ (uint64_t)machine << 48;
}

static uint64_t token_of(const struct recording *recording, const struct recorded_span *span)
{
    return token_key(recording->processes.items[span->process].machine,
                     details_text(span->details, "phase"));
}

static bool is_ended_by_verb(const struct recorded_span *span)
{
    return span->details && !span_ended_with_process(span);
}

static uint32_t root_of(const struct recording *recording, uint32_t process)
{
    for (int depth = 1; depth < ANCESTORS_MAX && recording->processes.items[process].parent != NONE;
         depth++)
        process = recording->processes.items[process].parent;
    return process;
}

static void list_end(struct verbs *verbs, uint32_t position)
{
    const struct recording *recording = verbs->recording;
    const struct recorded_span *span = &recording->spans.items[position];
    uint32_t process = span->process;
    int pid = recording->processes.items[process].pid;
    struct verb_end end = {span->end, position};
    for (int depth = 0; process != NONE && depth < ANCESTORS_MAX; depth++) {
        VECTOR_PUSH(verbs->ends[process].family, end);
        if (recording->processes.items[process].pid == pid)
            VECTOR_PUSH(verbs->ends[process].own, end);
        process = recording->processes.items[process].parent;
    }
    if (!details_text(span->details, "phase")[0])
        return;
    uint32_t *first = id_map_slot(&verbs->first_span, token_of(recording, span));
    if (*first == NONE || span->end < recording->spans.items[*first].end)
        *first = position;
}

static void list_tree_wide(struct verbs *verbs)
{
    const struct recording *recording = verbs->recording;
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        if (!is_ended_by_verb(span) ||
            id_map_get(&verbs->first_span, token_of(recording, span)) != i ||
            strstr(details_text(span->details, "phase"), RECORDING_TOKEN_PARTIAL))
            continue;
        struct end_list *list = &verbs->ends[root_of(recording, span->process)].tree;
        VECTOR_PUSH(*list, (struct verb_end){span->end, i});
    }
}

static int compare_ends(const void *left, const void *right)
{
    const struct verb_end *a = left, *b = right;
    return ORDER(a->time, b->time) ?: ORDER(a->span, b->span);
}

struct verbs *verbs_index(const struct recording *recording)
{
    struct verbs *verbs = xcalloc(1, sizeof(*verbs));
    verbs->recording = recording;
    verbs->ends = xcalloc(recording->processes.count, sizeof(*verbs->ends));
    for (size_t i = 0; i < recording->spans.count; i++)
        if (is_ended_by_verb(&recording->spans.items[i]))
            list_end(verbs, i);
    list_tree_wide(verbs);
    for (size_t i = 0; i < recording->processes.count; i++) {
        VECTOR_SORT(verbs->ends[i].own, compare_ends);
        VECTOR_SORT(verbs->ends[i].family, compare_ends);
        VECTOR_SORT(verbs->ends[i].tree, compare_ends);
    }
    for (size_t i = 0; i < recording->absences.count; i++) {
        const struct recorded_absence *absence = &recording->absences.items[i];
        *id_map_slot(&verbs->absence, token_key(absence->machine, absence->token)) = i;
    }
    return verbs;
}

void verbs_free(struct verbs *verbs)
{
    for (size_t i = 0; i < verbs->recording->processes.count; i++) {
        free(verbs->ends[i].own.items);
        free(verbs->ends[i].family.items);
        free(verbs->ends[i].tree.items);
    }
    free(verbs->ends);
    id_map_free(&verbs->first_span);
    id_map_free(&verbs->absence);
    free(verbs);
}

const struct recorded_span *verb_with_token(const struct verbs *verbs, uint32_t machine,
                                            const char *token)
{
    uint32_t first = id_map_get(&verbs->first_span, token_key(machine, token));
    return first == NONE ? NULL : &verbs->recording->spans.items[first];
}

static const struct recorded_span *first_from(const struct verbs *verbs,
                                              const struct end_list *list, int64_t time)
{
    size_t first = VECTOR_UPPER_BOUND(*list, time, time - 1);
    return first < list->count ? &verbs->recording->spans.items[list->items[first].span] : NULL;
}

static const struct recorded_span *earlier(const struct recorded_span *one,
                                           const struct recorded_span *other)
{
    return !one || (other && other->end < one->end) ? other : one;
}

static const struct recorded_span *next_in_relatives(const struct verbs *verbs, uint32_t process,
                                                     int64_t time)
{
    const struct recorded_span *next = NULL;
    for (int depth = 0; process != NONE && depth < ANCESTORS_MAX; depth++) {
        const struct process_ends *ends = &verbs->ends[process];
        next = earlier(next, first_from(verbs, depth == 0 ? &ends->family : &ends->own, time));
        process = verbs->recording->processes.items[process].parent;
    }
    return next;
}

/* It would have reached the process, had that been alive. Older clients didn't say which did. */
static const struct recorded_span *next_in_tree(const struct verbs *verbs, uint32_t process,
                                                int64_t time)
{
    const struct recorded_process *image = &verbs->recording->processes.items[process];
    if (!recorded_process_is_accounted(image) && !image->unprofiled_since)
        return NULL;
    return first_from(verbs, &verbs->ends[root_of(verbs->recording, process)].tree, time);
}

const struct recorded_span *verb_after(const struct verbs *verbs, uint32_t process, int64_t time)
{
    return earlier(next_in_relatives(verbs, process, time), next_in_tree(verbs, process, time));
}

/* Whether the span was open when a verb began, and ended before the client gave up on it. */
static bool ended_during(const struct verbs *verbs, const struct recorded_span *span,
                         const struct recorded_span *verb)
{
    const struct recording *recording = verbs->recording;
    uint64_t token = token_of(recording, verb);
    uint32_t absence = id_map_get(&verbs->absence, token);
    uint32_t first = id_map_get(&verbs->first_span, token);
    return absence < recording->absences.count && first < recording->spans.count &&
           recording->spans.items && span->start < recording->spans.items[first].end &&
           span->end <= recording->absences.items[absence].time;
}

static const struct recorded_span *last_before(const struct verbs *verbs,
                                               const struct end_list *list, int64_t time)
{
    size_t count = VECTOR_UPPER_BOUND(*list, time, time - 1);
    return count ? &verbs->recording->spans.items[list->items[count - 1].span] : NULL;
}

/* The verb that was under way as the span ended, and came too late for it. */
static const struct recorded_span *verb_under_way(const struct verbs *verbs,
                                                  const struct recorded_span *span)
{
    uint32_t process = span->process, root = root_of(verbs->recording, process);
    const struct recorded_span *verb = last_before(verbs, &verbs->ends[root].tree, span->end);
    for (int depth = 0; process != NONE && depth < ANCESTORS_MAX; depth++) {
        if (verb && ended_during(verbs, span, verb))
            return verb;
        verb = last_before(verbs, &verbs->ends[process].own, span->end);
        process = verbs->recording->processes.items[process].parent;
    }
    return verb && ended_during(verbs, span, verb) ? verb : NULL;
}

const struct recorded_span *verb_for_span(const struct verbs *verbs,
                                          const struct recorded_span *span)
{
    const struct recorded_span *verb = verb_under_way(verbs, span);
    if (verb || span->details)
        return verb ? verb : verb_after(verbs, span->process, span->end);
    /* It died after its last sign of life, and before its parent's wait. */
    const json_t *wait = verbs->recording->processes.items[span->process].wait;
    return earlier(next_in_tree(verbs, span->process, span->end + 1),
                   wait ? next_in_relatives(verbs, span->process, details_time(wait, "time"))
                        : NULL);
}
