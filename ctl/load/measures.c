/* Finding an input's metrics by the names that users give them. */
#include <stdlib.h>
#include <string.h>

#include "load/input.h"

static const struct {
    const char *name, *profiler;
} known_metrics[] = {
    {"cpu", "cpu"},        {"samples", "cpu"},       {"allocs", "heap"},      {"bytes", "heap"},
    {"temporary", "heap"}, {"live", "heap"},         {"live-blocks", "heap"}, {"peak", "heap"},
    {"regrown", "heap"},   {"regrown-from", "heap"}, {"regrown-to", "heap"},
};

/* Callgrind's events are whatever its file says, so it gets every other name. */
static const char *profiler_of(const char *metric)
{
    for (size_t i = 0; i < COUNT_OF(known_metrics); i++)
        if (strcmp(known_metrics[i].name, metric) == 0)
            return known_metrics[i].profiler;
    return "callgrind";
}

bool profiler_is_wanted(const char *profiler, const struct word_list *metrics)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (strcmp(profiler_of(metrics->items[i]), profiler) == 0)
            return true;
    return metrics->count == 0;
}

struct measure input_find(const struct input *input, const char *name)
{
    for (size_t i = 0; i < input->profiles.count; i++) {
        const struct profile *profile = input->profiles.items[i];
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

static bool has_unloaded(const struct input *input, const char *profiler)
{
    const struct recording *recording = input->recording;
    for (size_t i = 0; i < input->profiles.count; i++)
        if (input->profiles.items[i]->metrics.count > 0 &&
            strcmp(profiler_of(input->profiles.items[i]->metrics.items[0].name), profiler) == 0)
            return false;
    for (size_t i = 0; recording && i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (strcmp(part->profiler, profiler) == 0 && input->selected_phases[part->phase] &&
            input->selected_processes[part->process])
            return true;
    }
    return false;
}

static const char *list_metrics(const struct input *input)
{
    const char *list = "";
    for (size_t i = 0; i < COUNT_OF(known_metrics); i++)
        if (has_unloaded(input, known_metrics[i].profiler) &&
            !strstr(known_metrics[i].name, "regrown-"))
            list = append(list, known_metrics[i].name);
    for (size_t i = 0; i < input->profiles.count; i++)
        for (size_t k = 0; k < input->profiles.items[i]->metrics.count; k++)
            if (!input->profiles.items[i]->metrics.items[k].internal)
                list = append(list, input->profiles.items[i]->metrics.items[k].name);
    return has_unloaded(input, "callgrind") ? append(list, "callgrind's events, such as Ir") : list;
}

int input_lacks(const struct input *input, const char *metric)
{
    const char *list = list_metrics(input);
    if (!list[0])
        return fail("%s: holds no profile of the chosen phases and processes; \"profctl dump\" or "
                    "\"profctl flush\" writes one while a profiler runs",
                    input->path);
    return fail("%s: has no metric \"%s\"%s; it has %s", input->path, metric,
                strcmp(metric, "CEst") == 0 ? ", which needs callgrind's --cache-sim=yes" : "",
                intern_printable(list));
}

int input_measures(const struct input *input, const struct word_list *names,
                   struct measure_list *measures)
{
    *measures = (struct measure_list){0};
    for (size_t i = 0; i < names->count; i++) {
        struct measure measure = input_find(input, names->items[i]);
        if (!measure.metric)
            return input_lacks(input, names->items[i]);
        VECTOR_PUSH(*measures, measure);
    }
    for (size_t i = 0; i < input->profiles.count && names->count == 0; i++) {
        const struct profile *profile = input->profiles.items[i];
        for (size_t k = 0; k < profile->metrics.count; k++)
            if (profile->metrics.items[k].preferred)
                VECTOR_PUSH(*measures, (struct measure){profile, &profile->metrics.items[k]});
    }
    return measures->count > 0 ? 0 : input_lacks(input, "to show");
}

void measure_list_free(struct measure_list *measures)
{
    free(measures->items);
}
