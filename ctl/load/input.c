#include "load/input.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/progress.h"
#include "load/generated.h"
#include "load/overhead.h"
#include "load/perf_data.h"
#include "read/reader.h"
#include "recording/saved_symbols.h"

/* Makes one profile from one or more files. */
struct loader {
    const struct selection *const *selections;
    size_t selection_count;
    struct symbolizer *symbolizer;
    struct reader reader;
    bool needs_lines, needs_inlines;
};

static uint64_t mergeable_size(void *context, const struct module *module, uint64_t address)
{
    const struct loader *loader = context;
    return symbolizer_same_inlining_size(loader->symbolizer, module, address);
}

static bool wants_positions(void *context, const struct module *module)
{
    const struct loader *loader = context;
    return loader->needs_lines ||
           (loader->needs_inlines && symbolizer_knows_inlines(loader->symbolizer, module));
}

static void loader_begin(struct loader *loader)
{
    for (size_t i = 0; i < loader->selection_count; i++) {
        const struct selection *selection = loader->selections[i];
        loader->needs_lines |=
            selection->positions || selection->by == BY_LINE || selection->by == BY_FILE;
        loader->needs_inlines |=
            selection_needs_names(selection, PROFILE_CALLGRIND) && !selection->no_inlines;
    }
    loader->reader = (struct reader){.profile = profile_new(PROFILE_OTHER),
                                     .wants_positions = wants_positions,
                                     .mergeable_size = loader->needs_lines ? NULL : mergeable_size,
                                     .context = loader};
    if (loader->selection_count == 1 && loader->selections[0]->only_shown)
        loader->reader.only_metrics = &loader->selections[0]->metrics;
}

/* Frees the contents. */
static int loader_add(struct loader *loader, const char *name, struct contents contents,
                      struct source source)
{
    struct reader *reader = &loader->reader;
    reader->name = name;
    reader->data = contents.data;
    reader->size = contents.size;
    int result = read_profile(reader, source);
    free(contents.data);
    return result;
}

/* Returns the profile, or NULL if `result` is a failure or no file was added. A lone file keeps
 * the agent's frames, as it does in other tools. */
static struct profile *loader_finish(struct loader *loader, int result, bool from_agent)
{
    struct profile *profile = loader->reader.profile;
    if (result < 0 || profile->sources.count == 0) {
        profile_free(profile);
        return NULL;
    }
    if (from_agent)
        overhead_hide_frames(profile);
    bool needs_names = false;
    for (size_t i = 0; i < loader->selection_count; i++)
        needs_names |= selection_needs_names(loader->selections[i], profile->kind);
    if (needs_names)
        symbolizer_name_frames(loader->symbolizer, profile);
    return profile;
}

struct profile *input_read_part(struct contents contents, json_t *details,
                                const struct selection *selection, struct symbolizer *symbolizer)
{
    const char *name = intern_format("the agent's %s profile", details_text(details, "profiler"));
    struct loader loader = {&selection, 1, .symbolizer = symbolizer};
    loader_begin(&loader);
    int result = loader_add(&loader, name, contents, (struct source){.details = details});
    return loader_finish(&loader, result, true);
}

static int compare_parts(const void *left, const void *right)
{
    const struct recorded_part *a = *(struct recorded_part *const *)left;
    const struct recorded_part *b = *(struct recorded_part *const *)right;
    return ORDER(a->time, b->time) ?: ORDER(a, b);
}

static struct source source_of(const struct recording *recording, const struct recorded_part *part)
{
    const struct recorded_process *process = &recording->processes.items[part->process];
    return (struct source){part->phase,
                           process->id,
                           .pid = process->pid,
                           .label = recording->phases.items[part->phase].label,
                           .part = part - recording->parts.items,
                           .details = part->details};
}

/* Adds the wanted parts of one profiler, in order of time. */
static int load_parts(struct loader *loader, const struct recording *recording, const bool *wanted,
                      enum profile_kind profiler)
{
    AUTO_FREE struct recorded_part **parts = xcalloc(recording->parts.count, sizeof(*parts));
    const struct recorded_part *empty = NULL;
    size_t count = 0;
    for (size_t i = 0; i < recording->parts.count; i++) {
        struct recorded_part *part = &recording->parts.items[i];
        if (!wanted[i] || profiler_named(part->profiler) != profiler)
            continue;
        if (part->has_no_file)
            empty = part;
        else
            parts[count++] = part;
    }
    if (empty && count == 0 && profiler == PROFILE_HEAP)
        read_empty_heap(&loader->reader, source_of(recording, empty));
    qsort(parts, count, sizeof(*parts), compare_parts);
    for (size_t i = 0; i < count; i++) {
        progress_update("reading profiles", i, count);
        struct contents contents;
        if (recording_read_part(recording, parts[i], NULL, &contents) < 0 ||
            loader_add(loader, parts[i]->path, contents, source_of(recording, parts[i])) < 0)
            return -1;
    }
    progress_clear();
    return 0;
}

static int mark_parts(const struct recording *recording, const struct selection *selection,
                      bool *wanted)
{
    AUTO_FREE bool *phases = selection_phases(selection, recording);
    AUTO_FREE bool *processes = phases ? selection_processes(selection, recording) : NULL;
    for (size_t i = 0; i < recording->parts.count && processes; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        wanted[i] |= phases[part->phase] && processes[part->process] &&
                     selection_wants_profiler(selection, profiler_named(part->profiler));
    }
    return processes ? 0 : -1;
}

static int check_folders(const char *const *folders, size_t count)
{
    AUTO_FREE struct stat *statuses = xcalloc(count, sizeof(struct stat));
    for (size_t i = 0; i < count; i++) {
        if (stat(folders[i], &statuses[i]) < 0)
            return fail("%s: %s", folders[i], strerror(errno));
        if (!S_ISDIR(statuses[i].st_mode))
            return fail("%s: is not a recording's folder; only those can be read together",
                        folders[i]);
        for (size_t k = 0; k < i; k++)
            if (statuses[k].st_dev == statuses[i].st_dev &&
                statuses[k].st_ino == statuses[i].st_ino)
                return fail("%s: is named twice, and would count twice", folders[i]);
    }
    return 0;
}

static struct recording *open_recordings(const char *path, const struct word_list *others)
{
    size_t count = others->count + 1;
    AUTO_FREE const char **folders = xcalloc(count, sizeof(const char *));
    for (size_t i = 0; i < count; i++)
        folders[i] = i == 0 ? path : others->items[i - 1];
    return check_folders(folders, count) == 0 ? recording_open_all(folders, count) : NULL;
}

static int load_recording(struct input *input, struct loader *loader)
{
    const struct recording *recording = input->recording =
        open_recordings(input->path, &loader->selections[0]->other_machines);
    if (!recording)
        return -1;
    loader->symbolizer = input->symbolizer =
        symbolizer_for(recording, loader->selections[0]->sysroot);
    if (recording->folders.count > 1)
        input->path = intern_format("%s and %zu more", input->path, recording->folders.count - 1);
    AUTO_FREE bool *wanted = xcalloc(recording->parts.count, sizeof(bool));
    int result = 0;
    for (size_t i = 0; i < loader->selection_count && result == 0; i++)
        result = mark_parts(recording, loader->selections[i], wanted);
    for (enum profile_kind profiler = 0; profiler < PROFILE_OTHER && result == 0; profiler++) {
        loader_begin(loader);
        result = load_parts(loader, recording, wanted, profiler);
        if (result == 0)
            result = generated_name_frames(recording, loader->reader.profile);
        struct profile *profile = loader_finish(loader, result, true);
        if (profile)
            VECTOR_PUSH(input->profiles, profile);
    }
    return result;
}

/* A file that is named by itself may still lie in a recording, which knows more about it. */
static struct recording *open_enclosing(const char *path, json_t **details)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    struct recording *recording = recording_exists(folder) ? recording_open(folder) : NULL;
    const char *slash = strrchr(path, '/');
    const char *wanted = intern_format("%s/%s", folder, slash ? slash + 1 : path);
    for (size_t i = 0; recording && i < recording->parts.count; i++) {
        if (strcmp(recording->parts.items[i].path, wanted) == 0) {
            *details = recording->parts.items[i].details;
            return recording;
        }
    }
    recording_free(recording);
    return NULL;
}

static int load_lone_file(struct input *input, struct loader *loader, time_t written)
{
    for (size_t i = 0; i < loader->selection_count; i++)
        if (loader->selections[i]->phases.count > 0)
            return fail("%s: is a single profile, with no phases; name a recording's folder",
                        input->path);
    struct contents contents;
    if (perf_data_is_at(input->path) ? perf_data_read(input->path, &contents)
                                     : contents_read(input->path, NULL, &contents))
        return -1;
    struct source source = {0};
    input->enclosing = open_enclosing(input->path, &source.details);
    loader->symbolizer = input->symbolizer = symbolizer_new(
        input->enclosing ? input->enclosing->folder : NULL, loader->selections[0]->sysroot);
    symbolizer_set_profile_time(input->symbolizer, written);
    loader_begin(loader);
    struct profile *profile =
        loader_finish(loader, loader_add(loader, input->path, contents, source), false);
    if (!profile)
        return -1;
    VECTOR_PUSH(input->profiles, profile);
    return 0;
}

struct input *input_load(const char *path, const struct selection *const *selections, size_t count)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) < 0) {
        fail("%s: %s", path, strerror(errno));
        return NULL;
    }
    struct input *input = xcalloc(1, sizeof(*input));
    *input = (struct input){path, .references = 1};
    struct loader loader = {selections, .selection_count = count};
    if ((S_ISDIR(status.st_mode) || selections[0]->other_machines.count
             ? load_recording(input, &loader)
             : load_lone_file(input, &loader, status.st_mtime)) == 0)
        return input;
    input_release(input);
    return NULL;
}

void input_save_symbols(const struct input *input)
{
    if (input->recording && input->recording->folders.count == 1)
        symbolizer_save(input->symbolizer);
}

void input_release(struct input *input)
{
    if (!input || --input->references > 0)
        return;
    for (size_t i = 0; i < input->profiles.count; i++)
        profile_free(input->profiles.items[i]);
    free(input->profiles.items);
    symbolizer_free(input->symbolizer);
    recording_free(input->recording);
    recording_free(input->enclosing);
    free(input);
}
