/* A file says how far the indexes have been read, so that the thousandth dump of a recording costs
 * no more than the first. */
#include "recording/saved_symbols.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "layout.h"
#include "read/reader.h"

#define OFFSETS_FILE RECORDING_SYMBOLS "/offsets.json"

struct symbolizer *symbolizer_for(const struct recording *recording, const char *sysroot)
{
    struct symbolizer *symbolizer = symbolizer_new(recording->folder, sysroot);
    symbolizer_set_profile_time(symbolizer, recording_end_time(recording));
    for (size_t i = 1; i < recording->folders.count; i++)
        symbolizer_add_recording(symbolizer, recording->folders.items[i]);
    /* Those that wrote last are likeliest to run still. An image's ID begins with its pid. */
    struct id_map seen = {0};
    for (size_t i = recording->parts.count; i-- > 0;) {
        uint32_t process = recording->parts.items[i].process;
        if (id_map_get(&seen, process) == NONE)
            symbolizer_add_process(symbolizer,
                                   (int)strtol(recording->processes.items[process].id, NULL, 10));
        *id_map_slot(&seen, process) = 0;
    }
    id_map_free(&seen);
    return symbolizer;
}

static bool wants_positions(void *symbolizer, const struct module *module)
{
    return symbolizer_knows_inlines(symbolizer, module);
}

static int look_up_part(struct symbolizer *symbolizer, const struct recording *recording,
                        const struct recorded_part *part)
{
    bool is_heap = profiler_named(part->profiler) == PROFILE_HEAP;
    struct contents contents;
    if (recording_read_part(recording, part, is_heap ? pprof_size_before_samples : NULL,
                            &contents) < 0)
        return -1;
    struct reader reader = {part->path,
                            contents.data,
                            contents.size,
                            profile_new(PROFILE_OTHER),
                            .wants_positions = wants_positions,
                            .context = symbolizer};
    int result = read_profile(&reader, (struct source){.details = part->details});
    if (result == 0)
        symbolizer_look_up(symbolizer, reader.profile);
    profile_free(reader.profile);
    free(contents.data);
    return result;
}

/* Whether it exists, and is no link to one that has been seen. */
static bool is_new_file(struct id_map *seen, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    uint32_t *mark = id_map_slot(seen, file.st_ino ^ (uint64_t)file.st_dev << 40);
    bool is_new = *mark == NONE;
    *mark = 0;
    return is_new;
}

static int save_recording(const struct recording *recording)
{
    struct symbolizer *symbolizer = symbolizer_for(recording, NULL);
    symbolizer_skip_slow_sources(symbolizer);

    struct id_map files = {0};
    for (size_t i = 0; i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        /* The agent may have replaced a flushed part since the index was read. */
        if (profiler_named(part->profiler) != PROFILE_OTHER && !part->has_no_file &&
            is_new_file(&files, part->path))
            look_up_part(symbolizer, recording, part);
    }
    id_map_free(&files);
    int error = symbolizer_save(symbolizer);
    symbolizer_free(symbolizer);
    if (error)
        warning("cannot save symbols in %s: %s; keep the binaries until you have read it",
                recording->folder, strerror(error));
    return error ? -1 : 0;
}

/* If the file is missing or torn, everything is looked up again. */
static json_t *read_offsets(const char *recording_dir)
{
    int fd = open_beneath(recording_dir, OFFSETS_FILE, O_RDONLY);
    AUTO_CLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    json_auto_t *offsets = file ? json_loadf(file, 0, NULL) : NULL;
    return json_is_object(offsets) ? json_incref(offsets) : json_object();
}

static void write_offsets(const char *recording_dir, const json_t *offsets)
{
    AUTO_FREE char *symbols = xformat("%s/" RECORDING_SYMBOLS, recording_dir);
    act_as_owner_of(recording_dir);
    mkdir(symbols, 0777);
    int fd = open_beneath(recording_dir, OFFSETS_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    act_as_self();
    if (fd >= 0) {
        json_dumpfd(offsets, fd, JSON_COMPACT);
        close(fd);
    }
}

int symbols_save(const char *recording_dir)
{
    if (!recording_exists(recording_dir))
        return 0;
    json_auto_t *offsets = read_offsets(recording_dir);
    struct recording *recording = recording_open_since(recording_dir, offsets);
    int result = recording ? save_recording(recording) : -1;
    recording_free(recording);
    if (result == 0)
        write_offsets(recording_dir, offsets);
    return result;
}

int symbols_save_opened(const struct recording *recording)
{
    json_auto_t *offsets = read_offsets(recording->folder);
    return json_object_size(offsets) ? symbols_save(recording->folder) : save_recording(recording);
}

void saved_symbols_forget_offsets(const char *folder)
{
    int symbols = open_beneath(folder, RECORDING_SYMBOLS, O_RDONLY | O_DIRECTORY);
    if (symbols >= 0) {
        unlinkat(symbols, basename(OFFSETS_FILE), 0);
        close(symbols);
    }
}
