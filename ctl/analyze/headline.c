#include "analyze/headline.h"

#include <string.h>

const struct recorded_process *headline_process(const struct view *view)
{
    for (size_t i = 0; view->recording && i < view->recording->processes.count; i++)
        if (view->selected_processes[i])
            return &view->recording->processes.items[i];
    return NULL;
}

static bool is_selected(const struct view *view, const struct recorded_span *span)
{
    return span->phase != NONE && view->selected_phases[span->phase] &&
           view->selected_processes[span->process];
}

/* By process image. The caller frees the times. */
static double *cpu_times(const struct view *view)
{
    const struct recording *recording = view->recording;
    double *times = xcalloc(recording->processes.count, sizeof(double));
    for (size_t i = 0; i < recording->spans.count; i++) {
        const json_t *usage = json_object_get(recording->spans.items[i].details, "usage");
        if (is_selected(view, &recording->spans.items[i]))
            times[recording->spans.items[i].process] +=
                (double)(details_integer(usage, "user") + details_integer(usage, "system"));
    }
    return times;
}

/* What the first process became by exec, unless another program took most of the CPU time. */
const char *headline_title(const struct view *view)
{
    const struct recorded_process *first = headline_process(view);
    if (!first)
        return intern(basename(view->path));
    AUTO_FREE double *times = cpu_times(view);
    struct id_map first_with_name = {0};
    const char *title = first->name;
    double whole = 0;
    for (size_t i = 0; i < view->recording->processes.count; i++) {
        const struct recorded_process *process = &view->recording->processes.items[i];
        uint32_t *namesake = id_map_slot(&first_with_name, (uintptr_t)process->name);
        title = recorded_process_key(process) == recorded_process_key(first) && process->name[0]
                    ? process->name
                    : title;
        whole += times[i];
        if (*namesake == NONE) {
            *namesake = i;
        } else {
            times[*namesake] += times[i];
            times[i] = 0;
        }
    }
    id_map_free(&first_with_name);
    for (size_t i = 0; i < view->recording->processes.count; i++)
        if (times[i] > whole / 2 && view->recording->processes.items[i].name[0])
            return view->recording->processes.items[i].name;
    return title;
}

size_t headline_process_count(const struct view *view)
{
    const struct recording *recording = view->recording;
    struct id_map pids = {0};
    for (size_t i = 0; recording && i < recording->spans.count; i++)
        if (is_selected(view, &recording->spans.items[i]))
            *id_map_slot(&pids,
                         recorded_process_key(
                             &recording->processes.items[recording->spans.items[i].process])) = 0;
    size_t count = pids.count;
    id_map_free(&pids);
    return count;
}

bool headline_has_metric(const struct view *view, struct measure measure)
{
    const struct word_list *names = &view->selection.metrics;
    for (size_t i = 0; i < names->count; i++)
        if (view_find(view, names->items[i]).metric == measure.metric)
            return true;
    return names->count == 0 && measure.metric->display == DISPLAY_BY_DEFAULT;
}

bool headline_is_listed(const struct view *view, struct measure measure)
{
    return headline_has_metric(view, measure) ||
           (view->selection.metrics.count == 0 && measure.metric->display == DISPLAY_IN_PHASES);
}

bool headline_may_blame(const struct function *function)
{
    static const char *const placeholders[] = {"profctl_unsampled_time", "[agent]", "[no stack]"};
    for (size_t i = 0; i < COUNT_OF(placeholders); i++)
        if (strcmp(function->name, placeholders[i]) == 0)
            return false;
    return true;
}
