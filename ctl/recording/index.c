/* Reads the lines of a recording's indexes. phases.c then sorts the spans into phases. */
#include "recording/index.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/untrusted.h"
#include "layout.h"
#include "recording/index_reader.h"

#define INDEX_SIZE_MAX ((size_t)512 << 20)
enum { USER_FOLDER_DEPTH_MAX = 2 }; /* a container's, and in that a worker's */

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

static const char *unique_id(const struct index_reader *reader, const char *id)
{
    return current_machine(reader) > 0 ? intern_format("%s@%u", id, current_machine(reader)) : id;
}

uint32_t reader_process(struct index_reader *reader, const json_t *line)
{
    return id_map_get(&reader->process_ids,
                      (uintptr_t)unique_id(reader, details_text(line, "process")));
}

/* Lines can name a process before its own line, which may be in another index. */
static uint32_t find_process(struct index_reader *reader, const char *id)
{
    id = unique_id(reader, id);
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

static int read_line(struct index_reader *reader, const struct lines *lines)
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

/* Reads on from the last time. Unless `to_the_end`, it leaves a line that is still being written.
 */
static int read_index(struct index_reader *reader, bool to_the_end)
{
    const struct recorded_index *index = &reader->recording->indexes.items[reader->index];
    const char *folder = reader->recording->folders.items[index->machine];
    AUTO_FREE char *file = xformat("%s" RECORDING_INDEX, index->prefix);
    AUTO_FREE char *path = xformat("%s/%s", folder, file);
    const char *key = unique_id(reader, file);
    size_t offset = details_integer(reader->offsets, key);
    struct contents contents;
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;
    if (contents_read_beneath_from(folder, file, &offset, INDEX_SIZE_MAX, &contents) < 0)
        return -1;
    const char *last = memrchr(contents.data, '\n', contents.size);
    if (!to_the_end)
        contents.size = last ? last + 1 - contents.data : 0;
    json_object_set_new(reader->offsets, key,
                        json_integer((json_int_t)offset + (json_int_t)contents.size));
    struct lines lines = lines_of(path, contents.data, &contents.size);
    int result = 0;
    while (result == 0 && lines_next(&lines))
        result = read_line(reader, &lines);
    free(contents.data);
    return result;
}

static bool names_users_folder(const char *name)
{
    return name && starts_with(name, RECORDING_USER_PREFIX) && is_plain_relative_path(name);
}

static int is_users_folder(const struct dirent *entry)
{
    return names_users_folder(entry->d_name);
}

/* An object with the "names" of a folder's user folders, and its number of "links". Listing takes
 * long if there are many files. So `known` holds while the links, which count subfolders on most
 * file systems, stay the same. */
static json_t *list_users_folders(const char *path, json_t *known)
{
    struct stat folder = {0};
    stat(path, &folder);
    if (folder.st_nlink > 1 && details_integer(known, "links") == (int64_t)folder.st_nlink &&
        json_array_size(json_object_get(known, "names")) < folder.st_nlink)
        return json_incref(known);
    json_t *names = json_array();
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_users_folder, alphasort);
    for (int i = 0; i < count; i++) {
        json_array_append_new(names, json_string(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return json_pack("{sI so}", "links", (json_int_t)folder.st_nlink, "names", names);
}

/* `offsets` may be NULL. */
static void list_indexes(struct recording *recording, uint32_t machine, const char *prefix,
                         int depth, json_t *offsets)
{
    VECTOR_PUSH(recording->indexes, (struct recorded_index){machine, prefix});
    if (depth == USER_FOLDER_DEPTH_MAX)
        return;
    AUTO_FREE char *path = xformat("%s/%s", recording->folders.items[machine], prefix);
    const char *key = intern_format("./%s", prefix);
    json_auto_t *listing = list_users_folders(path, json_object_get(offsets, key));
    json_object_set(offsets, key, listing);
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(listing, "names"), i, name) {
        if (names_users_folder(json_string_value(name)))
            list_indexes(recording, machine,
                         intern_format("%s%s/", prefix, json_string_value(name)), depth + 1,
                         offsets);
    }
}

static int read_indexes(struct index_reader *reader, bool to_the_end)
{
    for (reader->index = 0; reader->index < reader->recording->indexes.count; reader->index++)
        if (read_index(reader, to_the_end) != 0)
            return -1;
    return 0;
}

static int read_whole(struct index_reader *reader)
{
    json_auto_t *offsets = json_object();
    reader->offsets = offsets;
    if (read_indexes(reader, false) != 0)
        return -1;
    fates_find_dead(reader);
    if (read_indexes(reader, !recording_is_running(reader->recording)) != 0)
        return -1;
    fates_settle(reader);
    checkpoints_read(reader);
    return 0;
}

bool recording_is_running(const struct recording *recording)
{
    for (size_t i = 0; i < recording->processes.count; i++)
        if (!recording->processes.items[i].is_dead)
            return true;
    return false;
}

int recording_open_folder(const struct recording *recording, const struct recorded_index *index)
{
    const char *folder = recording->folders.items[index->machine];
    if (!index->prefix[0])
        return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *inner = xformat("%.*s", (int)strlen(index->prefix) - 1, index->prefix);
    return open_beneath(folder, inner, O_RDONLY | O_DIRECTORY);
}

bool recording_exists(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" RECORDING_INDEX, folder);
    return access(path, F_OK) == 0 || errno == EACCES;
}

static struct recording *open_folders(const char *const *folders, size_t count, json_t *offsets)
{
    struct recording *recording = xcalloc(1, sizeof(*recording));
    recording->folder = xstrdup(folders[0]);
    struct index_reader reader = {.recording = recording, .offsets = offsets};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        VECTOR_PUSH(recording->folders, xstrdup(folders[i]));
        list_indexes(recording, i, "", 0, offsets);
        if (!recording_exists(folders[i]))
            result = fail("%s: is not a recording: it has no " RECORDING_INDEX, folders[i]);
    }
    if (result == 0)
        result = offsets ? read_indexes(&reader, false) : read_whole(&reader);
    for (size_t i = 0; i < reader.births.count; i++)
        json_decref(reader.births.items[i].details);
    free(reader.births.items);
    id_map_free(&reader.latest_by_key);
    id_map_free(&reader.process_ids);
    id_map_free(&reader.span_ids);
    id_map_free(&reader.part_ids);
    if (result < 0) {
        recording_free(recording);
        return NULL;
    }
    recording_assign_phases(recording);
    return recording;
}

struct recording *recording_open(const char *folder)
{
    return open_folders(&folder, 1, NULL);
}

struct recording *recording_open_since(const char *folder, json_t *offsets)
{
    return open_folders(&folder, 1, offsets);
}

struct recording *recording_open_all(const char *const *folders, size_t count)
{
    return open_folders(folders, count, NULL);
}

void recorded_part_free(struct recorded_part *part)
{
    free(part->path);
    json_decref(part->details);
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    for (size_t i = 0; i < recording->processes.count; i++) {
        json_decref(recording->processes.items[i].details);
        json_decref(recording->processes.items[i].wait);
        json_decref(recording->processes.items[i].idle_begin);
    }
    for (size_t i = 0; i < recording->spans.count; i++)
        json_decref(recording->spans.items[i].details);
    for (size_t i = 0; i < recording->parts.count; i++)
        recorded_part_free(&recording->parts.items[i]);
    free(recording->phases.items);
    free(recording->processes.items);
    free(recording->spans.items);
    free(recording->parts.items);
    free(recording->gaps.items);
    free(recording->absences.items);
    free(recording->unprofiled.items);
    free(recording->deaths.items);
    free(recording->indexes.items);
    json_decref(recording->tags);
    for (size_t i = 0; i < recording->folders.count; i++)
        free(recording->folders.items[i]);
    free(recording->folders.items);
    free(recording->folder);
    free(recording);
}

int recording_read_part(const struct recording *recording, const struct recorded_part *part,
                        contents_limit *limit, struct contents *contents)
{
    const char *folder =
        recording->folders.items[recording->processes.items[part->process].machine];
    return contents_read_beneath(folder, part->path + strlen(folder) + 1, FILE_SIZE_MAX, limit,
                                 contents);
}

time_t recording_end_time(const struct recording *recording)
{
    size_t count = recording->phases.count;
    return count ? recording->phases.items[count - 1].end / 1000000000 : 0;
}
