/* Finding a view's metrics by the names that users give them. */
#include <stdlib.h>
#include <string.h>

#include "load/incomplete.h"

struct measure view_find(const struct view *view, const char *name)
{
    for (size_t i = 0; i < view->profiles.count; i++) {
        const struct profile *profile = view->profiles.items[i];
        const struct metric *metric = profile_find_heap_metric(profile, name);
        if (metric)
            return (struct measure){profile, metric};
    }
    return (struct measure){0};
}

static const char *append(const char *list, const char *name)
{
    return intern_format("%s%s%s", list, list[0] ? ", " : "", name);
}

/* Whether the selected phases and processes have parts of a profiler that the view left out. */
static bool has_unloaded(const struct view *view, enum profile_kind profiler)
{
    const struct recording *recording = view->recording;
    if (!recording || selection_wants_profiler(&view->selection, profiler))
        return false;
    for (size_t i = 0; i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (profiler_named(part->profiler) == profiler && view->selected_phases[part->phase] &&
            view->selected_processes[part->process])
            return true;
    }
    return false;
}

static const char *list_metrics(const struct view *view)
{
    const char *list = "";
    for (const struct metric_type *type = metric_types; type->name; type++)
        if (type->profiler != PROFILE_CALLGRIND && type->display != DISPLAY_NEVER &&
            has_unloaded(view, type->profiler))
            list = append(list, type->name);
    for (size_t i = 0; i < view->profiles.count; i++)
        for (size_t k = 0; k < view->profiles.items[i]->metrics.count; k++)
            if (view->profiles.items[i]->metrics.items[k].display != DISPLAY_NEVER)
                list = append(list, view->profiles.items[i]->metrics.items[k].name);
    return has_unloaded(view, PROFILE_CALLGRIND) ? append(list, "callgrind's events, such as Ir")
                                                 : list;
}

int view_lacks(const struct view *view, const char *metric)
{
    const char *list = list_metrics(view);
    struct sentences gaps = {0};
    view_describe_gaps(view, PROFILE_OTHER, &gaps);
    for (size_t i = 0; i < gaps.count; i++)
        warning("%s", gaps.items[i]);
    free(gaps.items);
    if (!list[0])
        return fail("%s: holds no profile of the chosen phases and processes; \"profctl dump\" or "
                    "\"profctl flush\" writes one while a profiler runs",
                    view->path);
    if (!metric && view->selection.reasons.count > 0)
        return fail("%s: has no waits for --reason to select; record them with --wall", view->path);
    if (!metric)
        return fail("%s: has no default metric; --metric picks one of %s", view->path,
                    intern_printable(list));
    return fail("%s: has no metric \"%s\"%s; it has %s", view->path, metric,
                strcmp(metric, "CEst") == 0 ? ", which needs callgrind's --cache-sim=yes" : "",
                intern_printable(list));
}

int view_measures(const struct view *view, const struct word_list *names,
                  struct measure_list *measures)
{
    *measures = (struct measure_list){0};
    for (size_t i = 0; i < names->count; i++) {
        struct measure measure = view_find(view, names->items[i]);
        if (!measure.metric)
            return view_lacks(view, names->items[i]);
        VECTOR_PUSH(*measures, measure);
    }
    for (size_t i = 0; i < view->profiles.count && names->count == 0; i++) {
        const struct profile *profile = view->profiles.items[i];
        for (size_t k = 0; k < profile->metrics.count; k++)
            if (profile->metrics.items[k].display == DISPLAY_BY_DEFAULT)
                VECTOR_PUSH(*measures, (struct measure){profile, &profile->metrics.items[k]});
    }
    return measures->count > 0 ? 0 : view_lacks(view, NULL);
}

void measure_list_free(struct measure_list *measures)
{
    free(measures->items);
}
