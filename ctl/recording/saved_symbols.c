/* The file "saved" lists the parts whose addresses are done, so that the thousandth dump of a
 * recording costs no more than the first. */
#include "recording/saved_symbols.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "layout.h"
#include "read/reader.h"
#include "recording/index.h"
#include "symbol/symbolizer.h"

/* A flush writes the same file again, with a later time. */
static uint64_t part_key(const struct recorded_part *part)
{
    const char *file = basename(part->path);
    return XXH3_64bits_withSeed(file, strlen(file), part->time);
}

static void read_saved(const char *path, struct id_map *saved)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (char line[32]; fgets(line, sizeof(line), file);)
        *id_map_slot(saved, strtoull(line, NULL, 16)) = 0;
    fclose(file);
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

static int save_recording(const struct recording *recording)
{
    AUTO_FREE char *list_path = xformat("%s/" RECORDING_SYMBOLS "/saved", recording->folder);
    struct id_map saved = {0};
    read_saved(list_path, &saved);
    struct symbolizer *symbolizer = symbolizer_new(recording->folder, NULL);
    symbolizer_skip_slow_sources(symbolizer);
    symbolizer_set_profile_time(symbolizer, recording_end_time(recording));

    VECTOR(uint64_t) done = {0};
    for (size_t i = 0; i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        /* The agent may have replaced a flushed part since the index was read. */
        if (profiler_named(part->profiler) != PROFILE_OTHER &&
            id_map_get(&saved, part_key(part)) == NONE && access(part->path, F_OK) == 0 &&
            look_up_part(symbolizer, recording, part) == 0)
            VECTOR_PUSH(done, part_key(part));
    }
    int error = symbolizer_save(symbolizer);
    FILE *list = error == 0 && done.count > 0 ? fopen(list_path, "ae") : NULL;
    if (list) {
        for (size_t i = 0; i < done.count; i++)
            fprintf(list, "%016" PRIx64 "\n", done.items[i]);
        fclose(list);
    }
    free(done.items);
    symbolizer_free(symbolizer);
    id_map_free(&saved);
    if (error)
        warning("cannot save symbols in %s: %s; keep the binaries until you have read it",
                recording->folder, strerror(error));
    return error ? -1 : 0;
}

int symbols_save(const char *recording_dir)
{
    if (!recording_exists(recording_dir))
        return 0;
    struct recording *recording = recording_open(recording_dir);
    int result = recording ? save_recording(recording) : -1;
    recording_free(recording);
    return result;
}
