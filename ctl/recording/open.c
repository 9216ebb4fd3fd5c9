/* Opening a recording: finds its indexes, and hands their lines to index.c. */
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

/* Reads on from the last time. Unless `to_the_end`, it leaves a line that is still being written.
 */
static int read_index(struct index_reader *reader, bool to_the_end)
{
    const struct recorded_index *index = &reader->recording->indexes.items[reader->index];
    const char *folder = reader->recording->folders.items[index->machine];
    AUTO_FREE char *file = xformat("%s" RECORDING_INDEX, index->prefix);
    AUTO_FREE char *path = xformat("%s/%s", folder, file);
    const char *key = reader_unique_id(reader, file);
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
        result = reader_line(reader, &lines);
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
