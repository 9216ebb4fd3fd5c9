#include "analyze/headline.h"

#include <string.h>

const struct recorded_process *headline_process(const struct view *view)
{
    for (size_t i = 0; view->recording && i < view->recording->processes.count; i++)
        if (view->selected_processes[i])
            return &view->recording->processes.items[i];
    return NULL;
}

const char *headline_title(const struct view *view)
{
    const struct recorded_process *process = headline_process(view);
    return process ? process->name : intern(basename(view->path));
}

bool headline_has_metric(const struct view *view, struct measure measure)
{
    const struct word_list *names = &view->selection.metrics;
    for (size_t i = 0; i < names->count; i++)
        if (view_find(view, names->items[i]).metric == measure.metric)
            return true;
    return names->count == 0 && measure.metric->display == DISPLAY_BY_DEFAULT;
}
