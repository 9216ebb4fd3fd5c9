#include "load/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/progress.h"
#include "load/short_timeline.h"
#include "model/amount.h"
#include "protocol.h"

enum { FORMAT_VERSION = 1, BUCKETS_MAX = 1 << 16, THREAD_BUCKETS_MAX = 50 * 1000 * 1000 };

/* Far enough from the integers' limit that a few times can be added. */
#define TIME_MAX (INT64_MAX / 3)

static bool is_time(json_int_t time)
{
    return time >= 0 && time <= TIME_MAX;
}

static bool has_times(const json_t *object, const char *first, const char *second)
{
    return json_is_integer(json_object_get(object, first)) &&
           json_is_integer(json_object_get(object, second)) &&
           is_time(details_integer(object, first)) && is_time(details_integer(object, second));
}

static bool has_series(const json_t *owner)
{
    json_t *all = json_object_get(owner, "series");
    const char *key;
    json_t *series;
    json_object_foreach (all, key, series) {
        if (!has_times(series, "first", "unit") ||
            !json_is_array(json_object_get(series, "values")))
            return false;
    }
    return json_is_object(all);
}

static bool is_block(json_t *block)
{
    return has_times(block, "start", "duration");
}

static bool is_mark(json_t *mark)
{
    return has_times(mark, "time", "time") && json_is_string(json_object_get(mark, "label"));
}

static bool each_is(json_t *array, bool (*valid)(json_t *element))
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!valid(json_array_get(array, i)))
            return false;
    return json_is_array(array);
}

static bool is_thread(json_t *thread)
{
    json_t *blocks = json_object_get(thread, "blocks");
    return has_times(thread, "start", "end") && has_times(thread, "user", "system") &&
           has_times(thread, "waiting", "blocked") && has_times(thread, "tid", "count") &&
           json_is_string(json_object_get(thread, "name")) && has_series(thread) &&
           (!blocks || each_is(blocks, is_block));
}

/* Returns what is wrong with it, or NULL. */
static const char *check(const struct timeline *timeline)
{
    json_t *document = timeline->document;
    if (details_integer(document, "version") != FORMAT_VERSION)
        return "it is of a version that this profctl doesn't know";
    if (!has_times(document, "start", "duration") || timeline->bucket <= 0 ||
        !is_time(timeline->bucket) || timeline->duration / timeline->bucket > BUCKETS_MAX)
        return "its times make no sense";
    if (json_array_size(json_object_get(document, "threads")) >
        THREAD_BUCKETS_MAX / (size_t)(timeline->duration / timeline->bucket + 1))
        return "it is past the limit of 50 million buckets in all its threads";
    if (!has_series(document))
        return "its series are malformed";
    if (!each_is(json_object_get(document, "threads"), is_thread))
        return "its threads are malformed";
    if (!each_is(json_object_get(document, "marks"), is_mark))
        return "its marks are malformed";
    return NULL;
}

/* NULL with a message. */
static json_t *read_document(const struct recording *recording, const struct recorded_part *part)
{
    if (part->has_no_file)
        return short_timeline_document(&recording->spans.items[part->span]);
    struct contents contents;
    if (recording_read_part(recording, part, NULL, &contents) != 0)
        return NULL;
    json_error_t error;
    json_t *document = json_loadb(contents.data, contents.size, 0, &error);
    free(contents.data);
    if (!document)
        fail("%s: not a timeline: %s, at byte %d", part->path, error.text, error.position);
    return document;
}

static int read_part(const struct recording *recording, const struct recorded_part *part,
                     struct timelines *timelines)
{
    json_t *document = read_document(recording, part);
    if (!document)
        return -1;
    struct timeline timeline = {
        .part = part,
        .process = &recording->processes.items[part->process],
        .start = details_integer(document, "start"),
        .duration = details_integer(document, "duration"),
        .bucket = details_integer(document, "bucket"),
        .document = document,
    };
    VECTOR_PUSH(*timelines, timeline);
    const char *fault = check(&timeline);
    return fault ? fail("%s: cannot read this timeline: %s", part->path, fault) : 0;
}

static int compare_ends(const void *left, const void *right)
{
    const struct timeline *a = left;
    const struct timeline *b = right;
    int64_t a_end = a->start + a->duration;
    int64_t b_end = b->start + b->duration;
    return ORDER(a_end, b_end);
}

int timelines_read(const struct view *view, struct timelines *timelines)
{
    *timelines = (struct timelines){0};
    const struct recording *recording = view->recording;
    for (size_t i = 0; recording && i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        progress_update("reading timelines", i, recording->parts.count);
        if (strcmp(part->profiler, "timeline") == 0 && view->selected_phases[part->phase] &&
            view->selected_processes[part->process] && read_part(recording, part, timelines) != 0)
            return -1;
    }
    progress_clear();
    VECTOR_SORT(*timelines, compare_ends);
    return 0;
}

int timelines_require(const struct view *view, struct timelines *timelines)
{
    if (timelines_read(view, timelines) != 0)
        return -1;
    if (timelines->count > 0)
        return 0;
    if (!view->recording)
        return fail("%s has no timeline; only a recording's folder has one", view->path);
    return fail("%s has no timeline here; one is recorded while a profiler runs, unless %s is "
                "\"none\"",
                view->path, ENV_TIMELINE);
}

void timelines_free(struct timelines *timelines)
{
    for (size_t i = 0; i < timelines->count; i++)
        json_decref(timelines->items[i].document);
    free(timelines->items);
    *timelines = (struct timelines){0};
}

int64_t timelines_origin(const struct view *view)
{
    int64_t origin = INT64_MAX;
    for (size_t i = 0; view->recording && i < view->recording->phases.count; i++)
        if (view->selected_phases[i] && view->recording->phases.items[i].start < origin)
            origin = view->recording->phases.items[i].start;
    return origin == INT64_MAX || origin < 0 ? 0 : origin;
}

void timelines_describe_losses(const struct timelines *timelines, struct sentences *sentences)
{
    json_auto_t *totals = json_object();
    const char *reason;
    json_t *count;
    for (size_t i = 0; i < timelines->count; i++) {
        json_t *details = timelines->items[i].part->details;
        json_object_foreach (json_object_get(details, "dropped"), reason, count) {
            double total = json_number_value(json_object_get(totals, reason));
            json_object_set_new(totals, reason, json_real(total + json_number_value(count)));
        }
        json_t *notes = json_object_get(details, "notes");
        for (size_t j = 0; j < json_array_size(notes); j++)
            sentences_add(sentences, "%s", intern(json_string_value(json_array_get(notes, j))));
    }
    json_object_foreach (totals, reason, count) {
        if (json_number_value(count) > 0)
            sentences_add(sentences, "The timeline is incomplete: it lacks %s %s.",
                          amount(json_number_value(count), UNIT_COUNT).text, reason);
    }
}

const char *timeline_thread_name(const struct timeline *timeline, const json_t *thread)
{
    const char *name = details_text(thread, "name");
    if (details_integer(thread, "tid") == 0)
        return intern("other threads");
    return *name ? name : timeline->process->name;
}

double timeline_value(const json_t *owner, const char *series, int64_t bucket)
{
    const json_t *found = json_object_get(json_object_get(owner, "series"), series);
    int64_t position = bucket - details_integer(found, "first");
    if (position < 0)
        return 0;
    const json_t *value = json_array_get(json_object_get(found, "values"), (size_t)position);
    return json_number_value(value) * (double)details_integer(found, "unit");
}
