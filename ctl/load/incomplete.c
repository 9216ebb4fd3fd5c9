#include "load/incomplete.h"

enum { GAPS_NAMED_MAX = 4 };

bool view_has_gap(const struct view *view, const struct recorded_gap *gap,
                  enum profile_kind profiler)
{
    return view->selected_phases[gap->phase] && view->selected_processes[gap->process] &&
           (!gap->profiler || profiler == PROFILE_OTHER ||
            profiler_named(gap->profiler) == profiler);
}

size_t view_describe_gaps(const struct view *view, enum profile_kind profiler,
                          struct sentences *sentences)
{
    const struct recording *recording = view->recording;
    size_t count = 0;
    for (size_t i = 0; recording && i < recording->gaps.count; i++) {
        const struct recorded_gap *gap = &recording->gaps.items[i];
        if (view_has_gap(view, gap, profiler) && count++ < GAPS_NAMED_MAX)
            sentences_add(sentences, "Incomplete: in phase #%u, %s", gap->phase + 1, gap->sentence);
    }
    if (count > GAPS_NAMED_MAX)
        sentences_add(sentences, "Incomplete: in %zu more ways, which --json lists.",
                      count - GAPS_NAMED_MAX);
    return count;
}

json_t *view_gaps_json(const struct view *view, uint32_t phase)
{
    const struct recording *recording = view->recording;
    json_t *gaps = json_array();
    for (size_t i = 0; recording && i < recording->gaps.count; i++) {
        const struct recorded_gap *gap = &recording->gaps.items[i];
        if ((phase != EVERY_PHASE && gap->phase != phase) ||
            !view_has_gap(view, gap, PROFILE_OTHER))
            continue;
        const struct recorded_process *process = &recording->processes.items[gap->process];
        json_array_append_new(gaps,
                              json_pack("{si si ss ss ss* ss}", "phase", gap->phase + 1, "pid",
                                        process->pid, "name", process->name, "cause", gap->kind,
                                        "profiler", gap->profiler, "note", gap->sentence));
    }
    return gaps;
}
