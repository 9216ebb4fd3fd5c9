#include "load/view.h"

#include <stdlib.h>

#include "load/caveats.h"
#include "load/filter.h"
#include "load/generated.h"
#include "load/incomplete.h"
#include "load/overhead.h"
#include "load/own_code.h"
#include "load/plumbing.h"
#include "load/prune.h"
#include "load/suppressions.h"
#include "load/tasks.h"
#include "load/unfold.h"
#include "load/waits.h"
#include "load/work.h"
#include "model/extract.h"

/* The order matters: patterns match the functions that plumbing and grouping then hide. */
static void apply_selection(struct profile *profile, const struct view *view)
{
    const struct selection *selection = &view->selection;
    profile->per = selection->per > 0 ? selection->per : 1;
    if (view->work)
        work_divide(profile, view->work);
    view_describe_gaps(view, profile->kind, &profile->notes);
    caveats_collect(profile, view->recording, selection->threads.count == 0);
    overhead_remove_hooks(profile);
    if (!selection_needs_names(selection, profile->kind))
        return;
    if (!selection->raw_frames)
        profile_prune(profile);
    if (selection->no_inlines)
        filter_inlines(profile);
    filter_focus(profile, &selection->focus);
    filter_ignore(profile, &selection->ignore);
    if (profile->kind == PROFILE_HEAP)
        suppressions_apply(profile, &selection->suppressions);
    if (profile->kind == PROFILE_HEAP && !selection->raw_frames)
        plumbing_skip(profile, &selection->alloc_fns);
    if (!selection->raw_frames && !profile_is_graph(profile))
        generated_skip_interpreter(profile);
    if (profile->kind == PROFILE_WALL) {
        waits_resolve(profile, selection->raw_frames);
        waits_select(profile, selection);
    }
    if (selection->mine)
        own_code_keep(profile);
    profile_group(profile, selection->by);
}

struct thread_choice {
    struct thread_filter filter;
    const struct source *sources;
    size_t unknown; /* samples left out because their thread is not known */
};

static bool wants_thread(void *context, uint32_t source, uint32_t thread)
{
    struct thread_choice *threads = context;
    const char *name = threads->sources[source].thread_name;
    if (thread_filter_admits(&threads->filter, thread, name))
        return true;
    threads->unknown += thread == 0 && !name;
    return false;
}

/* Every CPU profile has a little time in no thread, from starting and ending them. */
static bool has_only_slight_threadless_time(const struct profile *profile, const bool *sources)
{
    const struct metric *cpu = profile_find_metric(profile, "cpu");
    double threadless = 0, whole = 0;
    for (size_t i = 0; cpu && i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        whole += sources[sample->source] ? cpu->values[i] : 0;
        threadless += sources[sample->source] && sample->thread == 0 ? cpu->values[i] : 0;
    }
    return threadless < 0.02 * whole;
}

/* Returns NULL if no source is selected. If `may_move` and all is selected, takes *whole itself. */
static struct profile *select_samples(const struct view *view, struct profile **whole,
                                      bool may_move, struct thread_choice *threads)
{
    struct profile *profile = *whole;
    AUTO_FREE bool *sources = xcalloc(profile->sources.count, sizeof(bool));
    size_t count = 0;
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct source *source = &profile->sources.items[i];
        const struct recorded_part *part =
            view->recording ? &view->recording->parts.items[source->part] : NULL;
        sources[i] =
            part ? view->selected_phases[part->phase] && view->selected_processes[part->process] &&
                       selection_wants_profiler(&view->selection, profiler_named(part->profiler))
                 : selection_has_pid(&view->selection, source->pid);
        count += sources[i];
        if (!part)
            thread_filter_learn(&threads->filter, source->details);
    }
    if (count == 0)
        return NULL;
    if (may_move && count == profile->sources.count && view->selection.threads.count == 0) {
        *whole = NULL;
        return profile;
    }
    threads->sources = profile->sources.items;
    threads->unknown = 0;
    bool is_harmless =
        view->selection.threads.count && has_only_slight_threadless_time(profile, sources);
    profile = profile_extract(profile, sources, wants_thread, threads);
    if (!is_harmless)
        profile_count_dropped(profile, "stacks whose thread is not known",
                              (double)threads->unknown);
    return profile;
}

/* Returns whether the selection's threads matched any. */
static bool add_profiles(struct view *view, struct profile **wholes, size_t count, bool may_move)
{
    const struct recording *recording = view->recording;
    bool all_threads = view->selection.threads.count == 0;
    struct thread_choice threads = {.filter.words = &view->selection.threads};
    for (size_t i = 0; recording && !all_threads && i < recording->parts.count; i++)
        thread_filter_learn(&threads.filter, recording->parts.items[i].details);
    for (size_t i = 0; i < count; i++) {
        struct profile *profile = select_samples(view, &wholes[i], may_move, &threads);
        if (!profile)
            continue;
        apply_selection(profile, view);
        for (size_t k = 0; recording && k < recording->phases.count; k++)
            profile->work += view->selected_phases[k] ? recording->phases.items[k].work : 0;
        if (view->selection.by == BY_PROCESS || view->selection.by == BY_THREAD)
            profile_group_by_task(profile, recording, &view->selection);
        if (view->selection.by == BY_REASON)
            profile_group_by_reason(profile);
        if (recording)
            profile_count_dropped(profile, "damaged lines of the recording's index",
                                  (double)recording->torn_lines);
        VECTOR_PUSH(view->profiles, profile);
    }
    id_map_free(&threads.filter.named);
    return all_threads || threads.filter.matched;
}

static int fill(struct view *view, uint32_t only_phase, bool may_move)
{
    const struct selection *selection = &view->selection;
    if (view->recording) {
        view->selected_phases = selection_phases(selection, view->recording);
        if (!view->selected_phases ||
            !(view->selected_processes = selection_processes(selection, view->recording)))
            return -1;
        for (size_t i = 0; only_phase != EVERY_PHASE && i < view->recording->phases.count; i++)
            view->selected_phases[i] &= i == only_phase;
    }
    const char *left_out = NULL;
    if (selection->per_work && !(view->work = work_by_phase(view->path, view->recording,
                                                            view->selected_phases, &left_out)))
        return -1;
    bool has_thread =
        add_profiles(view, view->input->profiles.items, view->input->profiles.count, may_move);
    for (size_t i = 0; left_out && i < view->profiles.count; i++)
        profile_note(view->profiles.items[i], "%s", left_out);
    if (!view->recording && view->profiles.count == 0)
        return fail("%s: has no process %s", view->path, selection->pids.items[0]);
    if (!has_thread && view->profiles.count > 0 && only_phase == EVERY_PHASE)
        return fail("%s: has no thread \"%s\"", view->path, selection->threads.items[0]);
    return 0;
}

static struct view *take(struct input *input, const struct selection *selection,
                         uint32_t only_phase, bool may_move)
{
    struct view *view = xcalloc(1, sizeof(*view));
    *view = (struct view){input, *selection, input->path, .recording = input->recording};
    input->references++;
    if (fill(view, only_phase, may_move) < 0)
        view_cleanup(&view);
    return view;
}

struct view *view_take(struct input *input, const struct selection *selection)
{
    return take(input, selection, EVERY_PHASE, false);
}

struct view *view_take_last(struct input *input, const struct selection *selection)
{
    return take(input, selection, EVERY_PHASE, true);
}

struct view *view_take_phase(const struct view *view, uint32_t phase)
{
    return take(view->input, &view->selection, phase, false);
}

struct view *view_load(const char *path, const struct selection *selection)
{
    struct input *input = input_load(path, &selection, 1);
    struct view *view = input ? take(input, selection, EVERY_PHASE, true) : NULL;
    input_release(input);
    return view;
}

struct profile *view_load_part(struct contents contents, json_t *details,
                               const struct selection *selection, struct symbolizer *symbolizer)
{
    struct profile *whole = input_read_part(contents, details, selection, symbolizer);
    if (!whole)
        return NULL;
    struct view view = {.selection = *selection};
    view.selection.pids.count = 0;
    add_profiles(&view, &whole, 1, true);
    profile_free(whole);
    AUTO_FREE struct profile **profiles = view.profiles.items;
    return profiles ? profiles[0] : NULL;
}

void view_unfold(struct view *view, struct measure guide)
{
    for (size_t i = 0; view && i < view->profiles.count; i++)
        if (view->profiles.items[i] == guide.profile)
            profile_unfold(view->profiles.items[i], guide.metric);
}

void view_free(struct view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->profiles.count; i++)
        profile_free(view->profiles.items[i]);
    free(view->profiles.items);
    free(view->work);
    free(view->selected_phases);
    free(view->selected_processes);
    input_release(view->input);
    free(view);
}

void view_cleanup(struct view **view)
{
    view_free(*view);
    *view = NULL;
}
