#include "load/input.h"

#include <errno.h>
#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/leaks.h"
#include "base/file.h"
#include "base/progress.h"
#include "load/filter.h"
#include "load/levels.h"
#include "load/overhead.h"
#include "load/plumbing.h"
#include "load/scope.h"

/* Makes one profile from one or more files. */
struct loader {
    const struct selection *selection;
    struct symbolizer *symbolizer;
    struct reader reader;
    VECTOR(const json_t *) details; /* by source */
};

/* A CPU profile always does: its totals include the time in the allocator. */
static bool needs_names(const struct loader *loader)
{
    const struct selection *selection = loader->selection;
    return !selection->totals_only || selection->focus.count || selection->ignore.count ||
           loader->reader.profile->kind == PROFILE_CPU;
}

static bool needs_lines(const struct selection *selection)
{
    return selection->positions || selection->by == BY_LINE || selection->by == BY_FILE;
}

static uint64_t stretch(void *context, const struct module *module, uint64_t address)
{
    const struct loader *loader = context;
    return symbolizer_stretch(loader->symbolizer, module, address);
}

static bool wants_positions(void *context, const struct module *module)
{
    const struct loader *loader = context;
    const struct selection *selection = loader->selection;
    if (needs_lines(selection))
        return true;
    return needs_names(loader) && !selection->no_inlines &&
           symbolizer_knows_inlines(loader->symbolizer, module);
}

static void loader_begin(struct loader *loader, const struct selection *selection,
                         struct symbolizer *symbolizer)
{
    *loader = (struct loader){selection, symbolizer,
                              .reader = {.profile = profile_new(PROFILE_OTHER),
                                         .threads = scope_filter(&selection->threads),
                                         .wants_positions = wants_positions,
                                         .stretch = needs_lines(selection) ? NULL : stretch,
                                         .context = loader}};
    loader->reader.profile->per = selection->per > 0 ? selection->per : 1;
}

static void loader_free(struct loader *loader)
{
    profile_free(loader->reader.profile);
    id_filter_free(&loader->reader.threads);
    id_filter_free(&loader->reader.pids);
    free(loader->details.items);
}

/* What the agent knows about a file's quality. */
static void take_details(struct profile *profile, json_t *details)
{
    const char *reason;
    json_t *value;
    size_t i;
    json_object_foreach (json_object_get(details, "dropped"), reason, value)
        profile_count_dropped(profile, reason, json_number_value(value));
    json_array_foreach (json_object_get(details, "notes"), i, value)
        profile_note(profile, "%s", intern(json_string_value(value)));
    struct metric *cpu = profile_find_metric(profile, "cpu");
    if (cpu)
        cpu->overhead += json_number_value(json_object_get(details, "overhead"));
}

/* Frees the contents. */
static int loader_add(struct loader *loader, const char *name, struct contents contents,
                      struct source source, json_t *details)
{
    struct reader *reader = &loader->reader;
    reader->name = name;
    reader->data = contents.data;
    reader->size = contents.size;
    reader->source = reader->profile->sources.count;
    reader->details = details;
    source.process = intern(source.process);
    source.label = intern(source.label);
    VECTOR_PUSH(reader->profile->sources, source);
    VECTOR_PUSH(loader->details, details);
    bool was_graph = profile_is_graph(reader->profile);
    size_t samples_before = reader->profile->samples.count;
    int result = read_profile(reader);
    free(contents.data);
    if (result < 0)
        return -1;
    bool is_graph = reader->profile->kind == PROFILE_CALLGRIND;
    if (was_graph ? !is_graph : is_graph && samples_before > 0)
        return fail("%s: is not of the format that the recording's index says", name);
    take_details(reader->profile, details);
    return 0;
}

static void settle_metric(const struct loader *loader, struct metric *metric)
{
    bool is_level = metric->kind == METRIC_LEVEL || metric->kind == METRIC_PEAK;
    AUTO_FREE bool *counts = is_level ? levels_settle(loader->reader.profile, metric) : NULL;
    for (size_t i = 0; i < loader->details.count; i++) {
        const json_t *errors = json_object_get(loader->details.items[i], "error");
        double error = json_number_value(json_object_get(errors, metric->name));
        if (counts && !counts[i])
            continue;
        /* Bounds add up, and standard errors as their squares. They are those of all threads. */
        if (metric->kind == METRIC_PEAK)
            metric->error += error;
        else if (!loader->reader.threads.active)
            metric->error = round(hypot(metric->error, error));
    }
}

/* Hands the profile over. A lone file keeps the agent's cost, as other tools show it. */
static struct profile *loader_finish(struct loader *loader, bool from_agent)
{
    const struct selection *selection = loader->selection;
    struct profile *profile = loader->reader.profile;
    for (size_t i = 0; i < profile->metrics.count; i++)
        settle_metric(loader, &profile->metrics.items[i]);
    if (from_agent)
        overhead_set_apart(profile);
    if (needs_names(loader)) {
        symbolizer_name_frames(loader->symbolizer, profile);
        if (!selection->raw_frames)
            filter_prune(profile);
        if (selection->no_inlines)
            filter_inlines(profile);
        filter_focus(profile, &selection->focus);
        filter_ignore(profile, &selection->ignore);
        if (profile->kind == PROFILE_HEAP)
            leaks_suppress(profile, &selection->suppressions);
        if (profile->kind == PROFILE_HEAP && !selection->raw_frames)
            plumbing_skip(profile, &selection->alloc_fns);
        profile_group(profile, selection->by);
    }
    loader->reader.profile = NULL;
    return profile;
}

struct profile *input_load_part(int descriptor, json_t *details, const struct selection *selection,
                                struct symbolizer *symbolizer)
{
    const char *name = intern_format("the agent's %s profile", details_text(details, "profiler"));
    struct contents contents;
    lseek(descriptor, 0, SEEK_SET);
    if (contents_read_descriptor(descriptor, name, NULL, &contents) < 0)
        return NULL;
    CLEANUP(loader_free) struct loader loader;
    loader_begin(&loader, selection, symbolizer);
    scope_add_named_threads(&loader.reader.threads, details);
    if (loader_add(&loader, name, contents, (struct source){0}, details) < 0)
        return NULL;
    return loader_finish(&loader, true);
}

static int compare_parts(const void *left, const void *right)
{
    const struct recorded_part *a = *(struct recorded_part *const *)left;
    const struct recorded_part *b = *(struct recorded_part *const *)right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a < b ? -1 : a > b;
}

/* Adds the selected parts of one profiler, in order of time. */
static int load_parts(struct loader *loader, const struct input *input, const char *profiler)
{
    const struct recording *recording = input->recording;
    AUTO_FREE struct recorded_part **parts = xcalloc(recording->parts.count, sizeof(*parts));
    size_t count = 0;
    for (size_t i = 0; i < recording->parts.count; i++) {
        struct recorded_part *part = &recording->parts.items[i];
        if (loader->reader.threads.active)
            scope_add_named_threads(&loader->reader.threads, part->details);
        if (strcmp(part->profiler, profiler) == 0 && input->selected_phases[part->phase] &&
            input->selected_processes[part->process])
            parts[count++] = part;
    }
    qsort(parts, count, sizeof(*parts), compare_parts);
    for (size_t i = 0; i < count; i++) {
        progress_update("reading profiles", i, count);
        struct source source = {parts[i]->phase, recording->processes.items[parts[i]->process].id,
                                .label = recording->phases.items[parts[i]->phase].label};
        struct contents contents;
        if (contents_read(parts[i]->path, NULL, &contents) < 0 ||
            loader_add(loader, parts[i]->path, contents, source, parts[i]->details) < 0)
            return -1;
    }
    progress_clear();
    return 0;
}

static int no_such_thread(const struct input *input, const struct selection *selection)
{
    return fail("%s: has no thread \"%s\"", input->path, selection->threads.items[0]);
}

static int read_recording(struct input *input, const struct selection *selection)
{
    static const char *const profilers[] = {"cpu", "heap", "callgrind"};
    bool has_thread = selection->threads.count == 0;
    for (size_t i = 0; i < COUNT_OF(profilers); i++) {
        if (!profiler_is_wanted(profilers[i], &selection->metrics))
            continue;
        CLEANUP(loader_free) struct loader loader;
        loader_begin(&loader, selection, input->symbolizer);
        if (load_parts(&loader, input, profilers[i]) < 0)
            return -1;
        has_thread |= loader.reader.threads.matched;
        if (loader.details.count == 0)
            continue;
        if (input->recording->torn_lines > 0)
            profile_count_dropped(loader.reader.profile, "damaged lines of the recording's index",
                                  (double)input->recording->torn_lines);
        VECTOR_PUSH(input->profiles, loader_finish(&loader, true));
    }
    /* Reading works as well in a recording that cannot be written to. */
    symbolizer_save(input->symbolizer);
    return has_thread || input->profiles.count == 0 ? 0 : no_such_thread(input, selection);
}

/* A file that is named by itself may still lie in a recording, which knows more about it. */
static struct recording *find_home(const char *path, json_t **details)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    struct recording *home = recording_exists(folder) ? recording_open(folder) : NULL;
    const char *slash = strrchr(path, '/');
    const char *wanted = intern_format("%s/%s", folder, slash ? slash + 1 : path);
    for (size_t i = 0; home && i < home->parts.count; i++) {
        if (strcmp(home->parts.items[i].path, wanted) == 0) {
            *details = home->parts.items[i].details;
            return home;
        }
    }
    recording_free(home);
    return NULL;
}

static int read_lone_file(struct input *input, const struct selection *selection, time_t written)
{
    if (selection->phases.count > 0)
        return fail("%s: is a single profile, with no phases; name a recording's folder",
                    input->path);
    struct contents contents;
    if (contents_read(input->path, NULL, &contents) < 0)
        return -1;
    json_t *details = NULL;
    struct recording *home = find_home(input->path, &details);
    input->symbolizer = symbolizer_new(home ? home->folder : NULL, selection->sysroot);
    symbolizer_set_profile_time(input->symbolizer, written);

    CLEANUP(loader_free) struct loader loader;
    loader_begin(&loader, selection, input->symbolizer);
    loader.reader.pids = scope_filter(&selection->pids);
    scope_add_named_threads(&loader.reader.threads, details);
    int result = loader_add(&loader, input->path, contents, (struct source){0}, details);
    if (result == 0 && selection->pids.count > 0 && !loader.reader.pids.matched)
        result = fail("%s: has no process %s", input->path, selection->pids.items[0]);
    if (result == 0 && selection->threads.count > 0 && !loader.reader.threads.matched)
        result = no_such_thread(input, selection);
    if (result == 0)
        VECTOR_PUSH(input->profiles, loader_finish(&loader, false));
    recording_free(home);
    return result;
}

static int open_recording(struct input *input, const struct selection *selection)
{
    input->recording = recording_open(input->path);
    if (!input->recording)
        return -1;
    input->symbolizer = symbolizer_new(input->path, selection->sysroot);
    symbolizer_set_profile_time(input->symbolizer, recording_end_time(input->recording));
    return scope_select(input, selection);
}

struct input *input_open(const char *path, const struct selection *selection)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) < 0) {
        fail("%s: %s", path, strerror(errno));
        return NULL;
    }
    struct input *input = xcalloc(1, sizeof(*input));
    input->path = path;
    int result = S_ISDIR(status.st_mode) ? open_recording(input, selection)
                                         : read_lone_file(input, selection, status.st_mtime);
    if (result < 0)
        input_cleanup(&input);
    return input;
}

int input_read(struct input *input, const struct selection *selection)
{
    return input->recording ? read_recording(input, selection) : 0;
}

struct input *input_load(const char *path, const struct selection *selection)
{
    struct input *input = input_open(path, selection);
    if (input && input_read(input, selection) < 0)
        input_cleanup(&input);
    return input;
}

void input_free(struct input *input)
{
    if (!input)
        return;
    for (size_t i = 0; i < input->profiles.count; i++)
        profile_free(input->profiles.items[i]);
    free(input->profiles.items);
    free(input->selected_phases);
    free(input->selected_processes);
    symbolizer_free(input->symbolizer);
    recording_free(input->recording);
    free(input);
}

void input_cleanup(struct input **input)
{
    input_free(*input);
    *input = NULL;
}

void selection_free(struct selection *selection)
{
    free(selection->phases.items);
    free(selection->pids.items);
    free(selection->threads.items);
    free(selection->metrics.items);
    free(selection->focus.items);
    free(selection->ignore.items);
    free(selection->alloc_fns.items);
    free(selection->suppressions.items);
}
