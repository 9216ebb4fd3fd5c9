#include "serve/heap_counters.h"

#include <stdlib.h>
#include <unistd.h>

#include "recording/index.h"
#include "target/peek.h"
#include "target/process.h"

static struct counted_span *find_span(struct heap_counters *counters, const char *process,
                                      int64_t number)
{
    for (size_t i = 0; i < counters->spans.count; i++)
        if (counters->spans.items[i].process == process &&
            counters->spans.items[i].number == number)
            return &counters->spans.items[i];
    VECTOR_PUSH(counters->spans, (struct counted_span){.process = process, .number = number});
    return &counters->spans.items[counters->spans.count - 1];
}

static void add_growth(struct profile *sum, struct counted_span *span, const struct profile *part,
                       bool is_current)
{
    AUTO_FREE uint32_t *nodes = go_profile_add_stacks(sum, part);
    for (size_t metric = 0; metric < GO_HEAP_METRICS; metric++) {
        AUTO_FREE double *now = go_profile_heap_values(sum, nodes, part, metric);
        double *total = sum->metrics.items[metric].values;
        for (size_t node = 0; node < sum->nodes.count; node++) {
            if (metric >= GO_ALLOC_METRICS) {
                total[node] += is_current ? now[node] : 0;
                continue;
            }
            while (now[node] > 0 && span->values[metric].count <= node)
                VECTOR_PUSH(span->values[metric], 0);
            if (now[node] > 0 && now[node] > span->values[metric].items[node]) {
                total[node] += now[node] - span->values[metric].items[node];
                span->values[metric].items[node] = now[node];
            }
        }
    }
    if (is_current)
        go_profile_add_quality(sum, part);
}

/* Frees the part, which is NULL if it could not be read. */
static int add_part(struct profile *sum, struct counted_span *span, struct profile *part,
                    bool is_current)
{
    if (!part)
        return -1;
    add_growth(sum, span, part, is_current);
    profile_free(part);
    return 0;
}

static bool is_followed(const struct heap_counters *counters, const struct recording *recording,
                        uint32_t process, bool with_children)
{
    for (size_t step = 0; process != NONE && step < recording->processes.count; step++) {
        for (size_t i = 0; i < counters->spans.count; i++)
            if (counters->spans.items[i].process == recording->processes.items[process].id)
                return true;
        process = with_children ? recording->processes.items[process].parent : NONE;
    }
    return false;
}

static void add_recorded(struct heap_counters *counters, const char *folder, json_t *offsets,
                         bool with_children, struct symbolizer *symbolizer)
{
    struct recording *recording =
        recording_exists(folder) ? recording_open_since(folder, offsets) : NULL;
    for (size_t i = 0; recording && i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (profiler_named(part->profiler) != PROFILE_HEAP || part->has_no_file ||
            !is_followed(counters, recording, part->process, with_children))
            continue;
        struct contents contents;
        if (access(part->path, F_OK) != 0 ||
            recording_read_part(recording, part, NULL, &contents) != 0)
            continue;
        struct counted_span *span =
            find_span(counters, recording->processes.items[part->process].id,
                      recording->spans.items[part->span].number);
        struct profile *profile =
            view_load_part(contents, part->details, &(struct selection){0}, symbolizer);
        span->recorded = add_part(counters->sum, span, profile, false) == 0;
    }
    recording_free(recording);
}

/* What a recording held before the first scrape is left out. */
static void follow_recording(struct heap_counters *counters, const struct reply *peek)
{
    const char *folder = reply_text(peek, "dir");
    if (json_object_get(counters->offsets, folder) || peek->dir_is_doubtful)
        return;
    json_t *offsets = json_object();
    if (recording_exists(folder))
        recording_free(recording_open_since(folder, offsets));
    json_object_set_new(counters->offsets, folder, offsets);
}

/* A process that didn't answer may yet go on with its span. */
static bool has_ended(const struct counted_span *span, const reply_list *peeks)
{
    for (size_t i = 0; i < peeks->count; i++) {
        const json_t *peek = peeks->items[i].json;
        if (details_text(peek, "process") == span->process)
            return span->number < details_integer(peek, "span");
        if (peeks->items[i].pid == span->pid)
            return true;
    }
    return !span->pid || process_gone(span->pid);
}

static void forget_spans(struct heap_counters *counters, const bool *ended, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < counters->spans.count; i++) {
        struct counted_span *span = &counters->spans.items[i];
        if (i >= count || !ended[i]) {
            counters->spans.items[kept++] = *span;
            continue;
        }
        if (!span->recorded)
            profile_note(counters->sum, "A phase was discarded, or a process was killed: its "
                                        "allocations since the previous scrape are missing.");
        for (size_t metric = 0; metric < GO_ALLOC_METRICS; metric++)
            free(span->values[metric].items);
    }
    counters->spans.count = kept;
}

int heap_counters_update(struct heap_counters *counters, const reply_list *peeks,
                         bool with_children, struct symbolizer *symbolizer)
{
    if (!counters->sum) {
        counters->sum = go_profile_new_heap();
        counters->offsets = json_object();
    }
    struct profile *sum = counters->sum;
    sum->notes.count = sum->dropped.count = 0;
    for (size_t metric = GO_ALLOC_METRICS; metric < GO_HEAP_METRICS; metric++)
        for (size_t node = 0; node < sum->samples.count; node++)
            sum->metrics.items[metric].values[node] = 0;

    int result = 0;
    for (size_t i = 0; i < peeks->count; i++) {
        const struct reply *peek = &peeks->items[i];
        struct counted_span *span = find_span(counters, details_text(peek->json, "process"),
                                              details_integer(peek->json, "span"));
        span->pid = peek->pid;
        if (peek_details(peek))
            result |=
                add_part(sum, span, peek_load(peek, &(struct selection){0}, symbolizer), true);
        follow_recording(counters, peek);
    }
    /* Decided first: what had ended by then is in the recording when that is read. */
    size_t count = counters->spans.count;
    AUTO_FREE bool *ended = xcalloc(count, sizeof(bool));
    for (size_t i = 0; i < count; i++)
        ended[i] = has_ended(&counters->spans.items[i], peeks);
    const char *folder;
    json_t *offsets;
    json_object_foreach (counters->offsets, folder, offsets) {
        add_recorded(counters, folder, offsets, with_children, symbolizer);
    }
    forget_spans(counters, ended, count);
    return result;
}
