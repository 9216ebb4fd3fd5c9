/* Reads the lines of a recording's indexes. phases.c then sorts the spans into phases. */
#include "recording/index.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/untrusted.h"
#include "layout.h"
#include "recording/phases.h"

#define INDEX_SIZE_MAX ((size_t)512 << 20)
enum { USER_FOLDER_DEPTH_MAX = 2 }; /* a container's, and in that a worker's */

struct index_reader {
    struct recording *recording;
    uint32_t machine;   /* of the index being read */
    const char *prefix; /* its folder within the recording: "" or "user-33/" */
    json_t *offsets;    /* or NULL, to read everything */
    struct id_map process_ids, span_ids, part_ids;
};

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

/* Kept in a range in which times can be added and subtracted. */
static int64_t details_time(const json_t *details, const char *key)
{
    int64_t time = details_integer(details, key);
    return time < 0 ? 0 : time > INT64_MAX / 3 ? INT64_MAX / 3 : time;
}

static void replace_details(json_t **details, json_t *line)
{
    json_decref(*details);
    *details = json_incref(line);
}

/* Lines can name a process before its own line, which may be in another index. */
static uint32_t find_process(struct index_reader *reader, const char *id)
{
    if (reader->machine > 0)
        id = intern_format("%s@%u", id, reader->machine);
    return FIND_OR_PUSH(
        reader->recording->processes, &reader->process_ids, (uintptr_t)id,
        (struct recorded_process){id, intern(""), .parent = NONE, .machine = reader->machine});
}

static uint32_t find_span(struct index_reader *reader, const json_t *line)
{
    uint32_t process = find_process(reader, details_text(line, "process"));
    int64_t number = details_integer(line, "span");
    return FIND_OR_PUSH(
        reader->recording->spans, &reader->span_ids, id_pair(process, number),
        (struct recorded_span){process, NONE, number, .start = details_time(line, "start")});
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
    replace_details(&process->details, line);
}

static void read_end(struct index_reader *reader, json_t *line)
{
    uint32_t id = find_span(reader, line);
    struct recorded_span *span = &reader->recording->spans.items[id];
    span->start = details_time(line, "start");
    span->end = details_time(line, "time");
    replace_details(&span->details, line);
}

static void read_part(struct index_reader *reader, json_t *line)
{
    struct recording *recording = reader->recording;
    const char *file = json_string_value(json_object_get(line, "file"));
    if (!file || !is_plain_relative_path(file)) {
        recording->torn_lines++;
        return;
    }
    uint32_t span = find_span(reader, line);
    struct recorded_part part = {
        .profiler = details_text(line, "profiler"),
        .path = xformat("%s/%s%s", recording->folders.items[reader->machine], reader->prefix, file),
        .process = recording->spans.items[span].process,
        .span = span,
        .start = details_time(line, "start"),
        .time = details_time(line, "time"),
        .details = json_incref(line),
    };
    if (!recording->spans.items[span].details && part.time > recording->spans.items[span].end)
        recording->spans.items[span].end = part.time;
    uint32_t *known = id_map_slot(&reader->part_ids, (uintptr_t)intern(part.path));
    if (*known == NONE) {
        *known = recording->parts.count;
        VECTOR_PUSH(recording->parts, part);
    } else {
        recorded_part_free(&recording->parts.items[*known]);
        recording->parts.items[*known] = part;
    }
}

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
    if (strcmp(type, "recording") == 0 && json_is_object(json_object_get(line, "tags")))
        replace_details(&reader->recording->tags, json_object_get(line, "tags"));
    else if (strcmp(type, "process") == 0)
        read_process(reader, line);
    else if (strcmp(type, "part") == 0)
        read_part(reader, line);
    else if (strcmp(type, "end") == 0)
        read_end(reader, line);
    return 0;
}

/* Leaves a last line that is still being written for the next time. */
static int read_new_lines(const struct index_reader *reader, const char *file,
                          struct contents *contents)
{
    const char *folder = reader->recording->folder;
    size_t offset = details_integer(reader->offsets, file);
    if (contents_read_beneath_from(folder, file, &offset, INDEX_SIZE_MAX, contents) < 0)
        return -1;
    const char *last = memrchr(contents->data, '\n', contents->size);
    contents->size = last ? last + 1 - contents->data : 0;
    json_object_set_new(reader->offsets, file, json_integer((json_int_t)(offset + contents->size)));
    return 0;
}

static int read_index(struct index_reader *reader, const char *prefix)
{
    const char *folder = reader->recording->folders.items[reader->machine];
    AUTO_FREE char *file = xformat("%s" RECORDING_INDEX, prefix);
    AUTO_FREE char *path = xformat("%s/%s", folder, file);
    struct contents contents;
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;
    if ((reader->offsets
             ? read_new_lines(reader, file, &contents)
             : contents_read_beneath(folder, file, INDEX_SIZE_MAX, NULL, &contents)) < 0)
        return -1;
    reader->prefix = prefix;
    struct lines lines = lines_of(path, contents.data, &contents.size);
    int result = 0;
    while (result == 0 && lines_next(&lines))
        result = read_line(reader, &lines);
    free(contents.data);
    return result;
}

static int is_users_folder(const struct dirent *entry)
{
    return starts_with(entry->d_name, RECORDING_USER_PREFIX) &&
           is_plain_relative_path(entry->d_name);
}

static int read_indexes(struct index_reader *reader, const char *prefix, int depth)
{
    int result = read_index(reader, prefix);
    AUTO_FREE char *path =
        xformat("%s/%s", reader->recording->folders.items[reader->machine], prefix);
    struct dirent **entries = NULL;
    int count =
        depth < USER_FOLDER_DEPTH_MAX ? scandir(path, &entries, is_users_folder, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *inner = xformat("%s%s/", prefix, entries[i]->d_name);
        if (result == 0)
            result = read_indexes(reader, inner, depth + 1);
        free(entries[i]);
    }
    free(entries);
    return result;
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
    for (; reader.machine < count && result == 0; reader.machine++) {
        const char *folder = folders[reader.machine];
        VECTOR_PUSH(recording->folders, xstrdup(folder));
        result = recording_exists(folder)
                     ? read_indexes(&reader, "", 0)
                     : fail("%s: is not a recording: it has no " RECORDING_INDEX, folder);
    }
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
    for (size_t i = 0; i < recording->processes.count; i++)
        json_decref(recording->processes.items[i].details);
    for (size_t i = 0; i < recording->spans.count; i++)
        json_decref(recording->spans.items[i].details);
    for (size_t i = 0; i < recording->parts.count; i++)
        recorded_part_free(&recording->parts.items[i]);
    free(recording->phases.items);
    free(recording->processes.items);
    free(recording->spans.items);
    free(recording->parts.items);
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
