/* Reads the lines of a recording's indexes. phases.c then sorts the spans into phases. */
#include "recording/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/untrusted.h"
#include "layout.h"
#include "recording/index_reader.h"

const char *details_text(const json_t *details, const char *key)
{
    const json_t *value = json_object_get(details, key);
    return json_is_string(value) ? intern_span(json_string_value(value), json_string_length(value))
                                 : intern("");
}

int64_t details_integer(const json_t *details, const char *key)
{
    return json_integer_value(json_object_get(details, key));
}

int64_t details_time(const json_t *details, const char *key)
{
    int64_t time = details_integer(details, key);
    return time < 0 ? 0 : time > INT64_MAX / 3 ? INT64_MAX / 3 : time;
}

static void replace_details(json_t **details, json_t *line)
{
    json_decref(*details);
    *details = json_incref(line);
}

bool span_ended_by(const struct recorded_span *span, const char *reason)
{
    const char *given = json_string_value(json_object_get(span->details, "reason"));
    return given && strcmp(given, reason) == 0;
}

bool span_ended_with_process(const struct recorded_span *span)
{
    return span_ended_by(span, "exit") || span_ended_by(span, "exec");
}

int64_t span_exit_time(const struct recording *recording, const struct recorded_span *span)
{
    const struct recorded_process *process = &recording->processes.items[span->process];
    int64_t before = details_time(span->details, "cpu_time");
    int64_t after = details_time(process->wait, "cpu_time");
    bool is_last = process->last_ended == (size_t)(span - recording->spans.items) &&
                   !json_object_get(span->details, "loss");
    return is_last && before && after > before ? after - before : 0;
}

struct recorded_process recorded_process_new(const char *id, uint32_t machine, uint32_t position)
{
    return (struct recorded_process){id,
                                     intern(""),
                                     .parent = NONE,
                                     .machine = machine,
                                     .first_image = position,
                                     .gone = INT64_MAX,
                                     .last_ended = NONE,
                                     .cut_short = NONE};
}

bool recorded_process_is_accounted(const struct recorded_process *process)
{
    return json_object_get(process->details, "started") != NULL;
}

static uint32_t current_machine(const struct index_reader *reader)
{
    return reader->recording->indexes.items[reader->index].machine;
}

const char *reader_unique_id(const struct index_reader *reader, const char *id)
{
    return current_machine(reader) > 0 ? intern_format("%s@%u", id, current_machine(reader)) : id;
}

uint32_t reader_process(struct index_reader *reader, const json_t *line)
{
    return id_map_get(&reader->process_ids,
                      (uintptr_t)reader_unique_id(reader, details_text(line, "process")));
}

/* Lines can name a process before its own line, which may be in another index. */
static uint32_t find_process(struct index_reader *reader, const char *id)
{
    id = reader_unique_id(reader, id);
    uint32_t *known = id_map_slot(&reader->process_ids, (uintptr_t)id);
    if (*known == NONE) {
        *known = reader->recording->processes.count;
        VECTOR_PUSH(reader->recording->processes,
                    recorded_process_new(id, current_machine(reader), *known));
    }
    return *known;
}

uint32_t reader_span(struct index_reader *reader, uint32_t process, int64_t number, int64_t start)
{
    uint32_t *known = id_map_slot(&reader->span_ids, id_pair(process, number));
    if (*known == NONE) {
        *known = reader->recording->spans.count;
        VECTOR_PUSH(reader->recording->spans,
                    (struct recorded_span){process, NONE, number, .start = start});
    }
    return *known;
}

static uint32_t find_span(struct index_reader *reader, const json_t *line)
{
    return reader_span(reader, find_process(reader, details_text(line, "process")),
                       details_integer(line, "span"), details_time(line, "start"));
}

static void read_process(struct index_reader *reader, json_t *line)
{
    const char *parent_id = details_text(line, "parent");
    uint32_t parent = parent_id[0] ? find_process(reader, parent_id) : NONE;
    uint32_t id = find_process(reader, details_text(line, "process"));
    struct recorded_process *process = &reader->recording->processes.items[id];
    process->name = details_text(line, "name");
    process->pid = (int)details_integer(line, "pid");
    process->parent = parent;
    process->index = reader->index;
    process->born = details_time(line, "time");
    replace_details(&process->details, line);
    *id_map_slot(&reader->latest_by_key, recorded_process_key(process)) = id;
}

static void note_begun(struct recorded_process *process, int64_t number, int64_t start)
{
    if (number >= process->last_begun) {
        process->last_begun = number;
        process->last_begun_at = start;
    }
}

static void read_begin(struct index_reader *reader, json_t *line)
{
    uint32_t id = find_process(reader, details_text(line, "process"));
    struct recorded_process *process = &reader->recording->processes.items[id];
    bool is_idle = json_is_true(json_object_get(line, "idle"));
    replace_details(&process->idle_begin, is_idle ? line : NULL);
    if (!is_idle)
        note_begun(process, details_integer(line, "span"), details_time(line, "start"));
}

/* Takes over `details`. */
static void add_part_without_file(struct index_reader *reader, uint32_t id, const char *profiler,
                                  json_t *details)
{
    struct recording *recording = reader->recording;
    const struct recorded_index *index = &recording->indexes.items[reader->index];
    const struct recorded_span *span = &recording->spans.items[id];
    struct recorded_part part = {
        .profiler = intern(profiler),
        .path = xformat("%s/%s" RECORDING_INDEX, recording->folders.items[index->machine],
                        index->prefix),
        .process = span->process,
        .span = id,
        .start = span->start,
        .time = span->end,
        .details = details,
        .index = reader->index,
        .has_no_file = true,
    };
    VECTOR_PUSH(recording->parts, part);
}

static void add_parts_of_short_span(struct index_reader *reader, uint32_t span, const json_t *line)
{
    json_t *timeline = json_object_get(line, "timeline");
    if (json_is_object(timeline))
        add_part_without_file(reader, span, "timeline", json_pack("{s[O]}", "threads", timeline));
    if (json_is_true(json_object_get(line, "empty_heap")))
        add_part_without_file(reader, span, "heap", json_object());
}

static void read_end(struct index_reader *reader, json_t *line)
{
    uint32_t id = find_span(reader, line);
    struct recorded_span *spans = reader->recording->spans.items, *span = &spans[id];
    struct recorded_process *process = &reader->recording->processes.items[span->process];
    span->start = details_time(line, "start");
    span->end = details_time(line, "time");
    if (!span->details)
        add_parts_of_short_span(reader, id, line);
    replace_details(&span->details, line);
    if (process->last_ended == NONE || spans[process->last_ended].number < span->number)
        process->last_ended = id;
    if (json_is_true(json_object_get(line, "continues")) && !span_ended_with_process(span) &&
        span->number < INT64_MAX)
        note_begun(process, span->number + 1, span->end);
}

bool reader_part(struct index_reader *reader, json_t *line, struct recorded_part *part)
{
    struct recording *recording = reader->recording;
    const struct recorded_index *index = &recording->indexes.items[reader->index];
    const char *file = json_string_value(json_object_get(line, "file"));
    if (!file || !is_plain_relative_path(file)) {
        recording->torn_lines++;
        return false;
    }
    uint32_t span = find_span(reader, line);
    *part = (struct recorded_part){
        .profiler = details_text(line, "profiler"),
        .path = xformat("%s/%s%s", recording->folders.items[index->machine], index->prefix, file),
        .process = recording->spans.items[span].process,
        .span = span,
        .start = details_time(line, "start"),
        .time = details_time(line, "time"),
        .details = json_incref(line),
        .index = reader->index,
    };
    if (!recording->spans.items[span].details && part->time > recording->spans.items[span].end)
        recording->spans.items[span].end = part->time;
    return true;
}

static void read_part(struct index_reader *reader, json_t *line)
{
    struct recording *recording = reader->recording;
    struct recorded_part part;
    if (!reader_part(reader, line, &part))
        return;
    uint32_t *known = id_map_slot(&reader->part_ids, (uintptr_t)intern(part.path));
    if (*known == NONE) {
        *known = recording->parts.count;
        VECTOR_PUSH(recording->parts, part);
    } else {
        recorded_part_free(&recording->parts.items[*known]);
        recording->parts.items[*known] = part;
    }
}

static void read_child(struct index_reader *reader, json_t *line)
{
    uint32_t parent = find_process(reader, details_text(line, "process"));
    VECTOR_PUSH(reader->births, (struct birth){parent, json_incref(line), false});
}

static struct recorded_event event_of(struct index_reader *reader, const json_t *line,
                                      const char *member)
{
    struct recorded_process child = {.pid = (int)details_integer(line, "pid"),
                                     .machine = current_machine(reader)};
    return (struct recorded_event){recorded_process_key(&child), details_time(line, "time"),
                                   reader_process(reader, line), child.pid,
                                   details_text(line, member)};
}

static void read_unprofiled(struct index_reader *reader, json_t *line)
{
    VECTOR_PUSH(reader->recording->unprofiled, event_of(reader, line, "name"));
}

static void read_wait(struct index_reader *reader, json_t *line)
{
    struct recorded_event death = event_of(reader, line, "signal");
    VECTOR_PUSH(reader->recording->deaths, death);
    uint32_t id = id_map_get(&reader->latest_by_key, death.key);
    if (id != NONE && !reader->recording->processes.items[id].wait)
        reader->recording->processes.items[id].wait = json_incref(line);
}

static void read_absent(struct index_reader *reader, json_t *line)
{
    VECTOR_PUSH(reader->recording->absences,
                (struct recorded_absence){current_machine(reader), details_text(line, "phase"),
                                          details_text(line, "unanswered"),
                                          details_time(line, "time")});
}

static void read_header(struct index_reader *reader, json_t *line)
{
    if (json_is_object(json_object_get(line, "tags")))
        replace_details(&reader->recording->tags, json_object_get(line, "tags"));
    if (details_integer(line, "keep") > 0)
        reader->recording->keep = details_integer(line, "keep");
}

static const struct {
    const char *type;
    void (*read)(struct index_reader *reader, json_t *line);
} line_types[] = {
    {"part", read_part},     {"end", read_end},          {"process", read_process},
    {"begin", read_begin},   {"child", read_child},      {"wait", read_wait},
    {"absent", read_absent}, {"recording", read_header}, {"unprofiled", read_unprofiled}};

/* A write that a full disk cut short has no newline, so the next line is joined to it. */
static json_t *parse_line(struct recording *recording, const char *at, const char *end)
{
    static const char opening[] = "{\"type\":";
    json_t *line = json_loadb(at, end - at, JSON_ALLOW_NUL, NULL);
    recording->torn_lines += !json_is_object(line);
    for (int tries = 0;
         !line && tries < 16 && (at = memmem(at + 1, end - at - 1, opening, strlen(opening)));
         tries++)
        line = json_loadb(at, end - at, JSON_ALLOW_NUL, NULL);
    return line;
}

int reader_line(struct index_reader *reader, const struct lines *lines)
{
    json_auto_t *line = parse_line(reader->recording, lines->line, lines->line_end);
    const char *type = details_text(line, "type");
    if (strcmp(type, "recording") == 0 && details_integer(line, "version") > RECORDING_VERSION)
        return lines_fail(lines,
                          "the recording has format %lld, and this profctl reads up to %d; "
                          "use a newer profctl",
                          (long long)details_integer(line, "version"), RECORDING_VERSION);
    for (size_t i = 0; i < COUNT_OF(line_types); i++)
        if (strcmp(type, line_types[i].type) == 0)
            line_types[i].read(reader, line);
    return 0;
}
