#include "config.h"

#include "report/report_data.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/headline.h"
#include "analyze/resident.h"
#include "analyze/usage.h"
#include "report/analysis_data.h"
#include "report/profile_data.h"

json_t *sentences_data(struct sentences *sentences)
{
    json_t *array = json_array();
    for (size_t i = 0; i < sentences->count; i++)
        json_array_append_new(array, json_string(sentences->items[i]));
    free(sentences->items);
    *sentences = (struct sentences){0};
    return array;
}

/* Paths are cut to their last part: a report gets passed around. */
static json_t *names_data(const struct name_list *names, json_t *objects)
{
    json_t *texts = json_array(), *object_ids = json_array(), *places = json_array();
    CLEANUP(id_map_free) struct id_map ids = {0};
    for (size_t i = 0; i < names->functions.count; i++) {
        const struct function *function = &names->functions.items[i];
        const char *object = intern(basename(function->object));
        const char *file = basename(function->file);
        uint32_t *id = id_map_slot(&ids, (uintptr_t)object);
        if (*id == NONE) {
            *id = json_array_size(objects);
            json_array_append_new(objects, json_string(object));
        }
        json_array_append_new(texts, json_string(function->name));
        json_array_append_new(object_ids, json_integer(*id));
        json_array_append_new(places, *file && function->line
                                          ? json_sprintf("%s:%u", file, function->line)
                                          : json_string(file));
    }
    return json_pack("{so so so}", "text", texts, "object", object_ids, "place", places);
}

static json_t *since(int64_t origin, int64_t time)
{
    return json_integer(time > origin ? time - origin : 0);
}

static json_t *phases_data(const struct view *view, const struct timelines *timelines,
                           const struct usages *usages)
{
    int64_t origin = timelines_origin(view);
    json_t *phases = json_array();
    for (size_t i = 0; view->recording && i < view->recording->phases.count; i++) {
        const struct recorded_phase *phase = &view->recording->phases.items[i];
        if (!view->selected_phases[i])
            continue;
        json_t *memory = resident_split(view, timelines, i);
        json_array_append_new(phases,
                              json_pack("{si ss so so so so?}", "number", (int)i + 1, "label",
                                        phase->label, "start", since(origin, phase->start), "end",
                                        since(origin, phase->end), "usage",
                                        usage_json(&usages->phases[i]), "memory", memory));
    }
    return phases;
}

static json_t *threads_data(const struct usages *usages)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < usages->threads.count; i++) {
        const struct thread_usage *thread = &usages->threads.items[i];
        int number = thread->phase == EVERY_PHASE ? 0 : (int)thread->phase + 1;
        json_array_append_new(threads,
                              json_pack("{si si si ss so}", "phase", number, "pid", thread->pid,
                                        "tid", thread->tid, "name", thread->name, "usage",
                                        usage_json(&thread->usage)));
    }
    return threads;
}

static json_t *timelines_data(const struct timelines *timelines, int64_t origin)
{
    json_t *all = json_array();
    for (size_t i = 0; i < timelines->count; i++) {
        const struct timeline *timeline = &timelines->items[i];
        json_t *data =
            json_pack("{si si ss si so}", "key", (int)recorded_process_key(timeline->process),
                      "pid", timeline->process->pid, "process", timeline->process->name, "phase",
                      (int)timeline->part->phase + 1, "start", since(origin, timeline->start));
        json_object_update_missing(data, timeline->document);
        json_array_append_new(all, data);
    }
    return all;
}

/* The wall profiler's longest sleeps, each with the innermost frames of its stack. */
static json_t *sleeps_data(const struct view *view, int64_t origin)
{
    enum { FRAMES_MAX = 12 };
    struct measure length = view_find(view, "stretch"), start = view_find(view, "stretch-start");
    const struct profile *profile = length.profile;
    json_t *sleeps = json_array();
    for (size_t i = 0;
         view->recording && length.metric && start.metric && i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const struct source *source = &profile->sources.items[sample->source];
        if (length.metric->values[i] == 0)
            continue;
        json_t *stack = json_array();
        for (uint32_t node = sample->node; node != NONE && json_array_size(stack) < FRAMES_MAX;
             node = profile->nodes.items[node].parent)
            json_array_append_new(
                stack, json_string(intern_printable(node_function(profile, node)->name)));
        double scale = source_scale(profile, source, length.metric),
               from = start.metric->values[i] / scale - (double)origin;
        json_array_append_new(
            sleeps, json_pack("{si si sf sf ss so}", "pid", source->pid, "tid", (int)sample->thread,
                              "from", from, "to", from + length.metric->values[i] / scale, "reason",
                              wait_reason_name(sample->wait.reason), "stack", stack));
    }
    return sleeps;
}

static json_t *time_data(const struct view *view, const struct timelines *timelines)
{
    CLEANUP(usages_free) struct usages usages;
    usages_compute(view, timelines, &usages);
    int64_t origin = timelines_origin(view);
    return json_pack("{so so so so so so}", "recorded",
                     origin ? json_integer(origin / 1000000) : json_null(), "phases",
                     phases_data(view, timelines, &usages), "usage", usage_json(&usages.all),
                     "threads", threads_data(&usages), "timelines",
                     timelines_data(timelines, origin), "sleeps", sleeps_data(view, origin));
}

/* The baseline's path, or its label if it is one phase of the same recording. */
static const char *baseline_title(const struct report *report)
{
    const struct view *baseline = report->baseline;
    if (!baseline)
        return NULL;
    const char *label = NULL;
    size_t count = 0;
    for (size_t i = 0; baseline->recording && i < baseline->recording->phases.count; i++) {
        label = baseline->selected_phases[i] ? baseline->recording->phases.items[i].label : label;
        count += baseline->selected_phases[i];
    }
    return baseline->input == report->view->input && count == 1 ? label : intern(baseline->path);
}

static json_t *command_data(const struct view *view)
{
    const struct recorded_process *process = headline_process(view);
    const json_t *arguments = process ? json_object_get(process->details, "args") : NULL;
    AUTO_FREE char *line = xstrdup("");
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const char *word = intern(json_string_value(json_array_get(arguments, i)));
        AUTO_FREE char *shorter = line;
        line = xformat("%s%s%s", shorter, i ? " " : "", word);
    }
    return json_string(line);
}

/* Whether the profiles' totals can stand beside the timeline, which no stack filter touches. */
static bool is_unfiltered(const struct selection *selection)
{
    return !selection->focus.count && !selection->ignore.count && !selection->threads.count &&
           !selection->per_work && (!selection->per || selection->per == 1);
}

json_t *report_data(const struct report *report)
{
    const struct view *view = report->view;
    CLEANUP(name_list_free) struct name_list names = {0};
    CLEANUP(source_lines_free) struct source_lines lines = {0};
    CLEANUP(timelines_free) struct timelines timelines;
    json_t *analyses = timelines_read(view, &timelines) == 0
                           ? analyses_data(report, &timelines, &names, &lines)
                           : NULL;
    if (!analyses)
        return NULL;
    json_t *data = time_data(view, &timelines);
    json_t *profiles = json_array();
    for (size_t i = 0; i < view->profiles.count; i++)
        if (view->profiles.items[i]->metrics.count)
            json_array_append_new(profiles, profile_data(report, view->profiles.items[i], &names));
    const struct selection *selection = &view->selection;
    json_object_update_new(
        data,
        json_pack("{si ss sb so?}", "processes", (int)headline_process_count(view), "flags",
                  report->flags + (report->flags[0] == ' '), "unfiltered", is_unfiltered(selection),
                  "sources", report->has_sources ? sources_data(report, &lines, &names) : NULL));
    json_t *objects = json_array();
    json_object_update_new(
        data, json_pack("{ss so ss ss so so so so ss?}", "title", headline_title(view), "command",
                        command_data(view), "version", PACKAGE_STRING, "by",
                        grouping_name(view->selection.by), "names", names_data(&names, objects),
                        "objects", objects, "profiles", profiles, "analyses", analyses, "baseline",
                        baseline_title(report)));
    return data;
}
