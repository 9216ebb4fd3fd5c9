/* Checkpoints lie beside the index. They count only for a span that will never end. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/untrusted.h"
#include "layout.h"
#include "recording/index_reader.h"

enum { LINE_SIZE_MAX = 16 << 20 };

static int is_checkpoint_line(const struct dirent *entry)
{
    return fnmatch("*" RECORDING_CHECKPOINT_LINE_SUFFIX, entry->d_name, 0) == 0;
}

struct limited_file {
    int fd;
    size_t left;
};

static size_t read_limited(void *buffer, size_t size, void *context)
{
    struct limited_file *file = context;
    ssize_t count = read(file->fd, buffer, size < file->left ? size : file->left);
    file->left -= count > 0 ? (size_t)count : 0;
    return (size_t)count;
}

/* NULL if the process was killed while it wrote the line, or has since deleted it. */
static json_t *read_line(const struct index_reader *reader, const char *name)
{
    const struct recorded_index *index = &reader->recording->indexes.items[reader->index];
    AUTO_FREE char *path = xformat("%s%s", index->prefix, name);
    struct limited_file file = {
        open_beneath(reader->recording->folders.items[index->machine], path, O_RDONLY),
        LINE_SIZE_MAX};
    if (file.fd < 0)
        return NULL;
    json_t *line = json_load_callback(read_limited, &file, JSON_ALLOW_NUL, NULL);
    close(file.fd);
    return line;
}

static uint64_t part_key(const struct recorded_part *part)
{
    return (uintptr_t)intern_format("%u %s", part->span, part->profiler);
}

/* Each holds its span so far, so the latest replaces any other, and also what was flushed. */
static void add(struct index_reader *reader, json_t *line, struct id_map *latest)
{
    struct recording *recording = reader->recording;
    uint32_t process = reader_process(reader, line);
    uint32_t span = process == NONE ? NONE : recording->processes.items[process].cut_short;
    struct recorded_part part;
    if (span == NONE || recording->spans.items[span].number != details_integer(line, "span") ||
        !reader_part(reader, line, &part))
        return;
    part.is_checkpoint = true;
    uint32_t *known = id_map_slot(latest, part_key(&part));
    if (*known == NONE) {
        *known = recording->parts.count;
        VECTOR_PUSH(recording->parts, part);
    } else if (recording->parts.items[*known].time < part.time) {
        const struct recorded_part *older = &recording->parts.items[*known];
        part.replaces_flush = !older->is_checkpoint || older->replaces_flush;
        recorded_part_free(&recording->parts.items[*known]);
        recording->parts.items[*known] = part;
    } else {
        recorded_part_free(&part);
    }
}

static void read_folder(struct index_reader *reader, struct id_map *latest)
{
    const struct recorded_index *index = &reader->recording->indexes.items[reader->index];
    AUTO_FREE char *path =
        xformat("%s/%s", reader->recording->folders.items[index->machine], index->prefix);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_checkpoint_line, alphasort);
    for (int i = 0; i < count; i++) {
        json_auto_t *line = read_line(reader, entries[i]->d_name);
        if (line)
            add(reader, line, latest);
        free(entries[i]);
    }
    free(entries);
}

void checkpoints_read(struct index_reader *reader)
{
    struct recording *recording = reader->recording;
    bool is_needed = false;
    for (size_t i = 0; i < recording->processes.count; i++)
        is_needed |= recording->processes.items[i].cut_short != NONE;
    struct id_map latest = {0};
    for (size_t i = 0; i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (recording->processes.items[part->process].cut_short == part->span)
            *id_map_slot(&latest, part_key(part)) = i;
    }
    for (reader->index = 0; is_needed && reader->index < recording->indexes.count; reader->index++)
        read_folder(reader, &latest);
    id_map_free(&latest);
}
