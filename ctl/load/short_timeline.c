#include "load/short_timeline.h"

#include "layout.h"

static void add_series(json_t *owner, const char *key, json_int_t value)
{
    if (value)
        json_object_set_new(json_object_get(owner, "series"), key,
                            json_pack("{si sI s[i]}", "first", 0, "unit", value, "values", 1));
}

static json_t *thread_row(const json_t *sums)
{
    json_int_t alive = details_time(sums, "duration"), waiting = details_time(sums, "waiting");
    json_int_t user = details_time(sums, "user"), system = details_time(sums, "system");
    json_t *row = json_pack(
        "{sI si sO* si sI sb sb sI sI sI sI s[] s{}}", "tid",
        (json_int_t)details_integer(sums, "tid"), "count", 1, "name", json_object_get(sums, "name"),
        "start", 0, "end", alive, "started", false, "ended", false, "user", user, "system", system,
        "waiting", waiting, "blocked", alive - user - system - waiting, "blocks", "series");
    add_series(row, "alive", alive);
    add_series(row, "running", user + system);
    add_series(row, "waiting", waiting);
    return row;
}

json_t *short_timeline_document(const struct recorded_span *span)
{
    static const char *const curves[] = {"allocs", "bytes", "live", "resident"};
    const json_t *sums = json_object_get(span->details, "timeline");
    json_int_t duration = details_time(sums, "duration");
    json_t *document =
        json_pack("{si sI sI sI sI s{} s[o] s[]}", "version", 1, "start",
                  (json_int_t)span->start + details_time(sums, "delay"), "duration", duration,
                  "bucket", (json_int_t)RECORDING_SHORT_TIMELINE_MAX, "longest_interval", duration,
                  "series", "threads", thread_row(sums), "marks");
    for (size_t i = 0; i < COUNT_OF(curves); i++)
        add_series(document, curves[i], details_integer(sums, curves[i]));
    return document;
}
