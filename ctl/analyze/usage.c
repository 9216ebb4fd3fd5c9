#include "analyze/usage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/allocator.h"
#include "model/amount.h"

const struct usage_type usage_types[USAGE_FIGURE_COUNT] = {
    [USAGE_WALL] = {"wall", "wall", UNIT_NANOSECONDS},
    [USAGE_USER] = {"user", "user", UNIT_NANOSECONDS},
    [USAGE_SYSTEM] = {"system", "system", UNIT_NANOSECONDS},
    [USAGE_PARALLELISM] = {"parallelism", "parallel", UNIT_COUNT},
    [USAGE_WAITING] = {"waiting", "waiting", UNIT_NANOSECONDS},
    [USAGE_BLOCKED] = {"blocked", "blocked", UNIT_NANOSECONDS},
    [USAGE_ALLOCATOR] = {"allocator", "allocator", UNIT_NANOSECONDS},
    [USAGE_PROGRAM] = {"program", "program", UNIT_NANOSECONDS},
    [USAGE_ALLOCATOR_CALLS] = {"allocator_calls", "allocs", UNIT_COUNT},
    [USAGE_ALLOCATOR_MEAN] = {"allocator_mean", "per alloc", UNIT_NANOSECONDS},
    [USAGE_CALLS] = {"calls", "calls", UNIT_COUNT},
    [USAGE_INSTRUCTIONS] = {"instructions", NULL, UNIT_COUNT},
    [USAGE_CALL_MEAN] = {"instructions_per_call", "Ir per call", UNIT_COUNT},
};

struct counter {
    const struct recording *recording;
    const struct work *work; /* by phase, or NULL */
    struct thread_filter filter;
    struct usages *usages;
    struct id_map threads;   /* process and tid -> its entry for EVERY_PHASE */
    struct id_map entries;   /* that entry and a phase -> its entry for the phase */
    struct id_map processes; /* a process image's interned ID -> its recorded_process_key() */
};

static struct usage unknown_usage(void)
{
    struct usage usage;
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        usage.figures[i] = NAN;
    return usage;
}

static void add(struct usage *usage, enum usage_figure figure, double value)
{
    usage->figures[figure] = isnan(usage->figures[figure]) ? value : usage->figures[figure] + value;
}

/* Adds to a figure of one phase, and to the same of all phases. */
static void add_to_both(const struct counter *counter, uint32_t phase, struct usage *own,
                        struct usage *all, enum usage_figure figure, double value)
{
    struct work work = counter->work ? counter->work[phase] : (struct work){1, 1};
    add(own, figure, value / work.own);
    add(all, figure, value / work.of_label);
}

static void add_to_phase(struct counter *counter, uint32_t phase, enum usage_figure figure,
                         double value)
{
    add_to_both(counter, phase, &counter->usages->phases[phase], &counter->usages->all, figure,
                value);
}

/* Returns false if the timeline has no such thread in that phase. */
static bool add_to_thread(struct counter *counter, uint32_t phase, uint32_t process, int tid,
                          enum usage_figure figure, double value)
{
    uint32_t whole = id_map_get(&counter->threads, id_pair(process, tid));
    uint32_t entry = whole == NONE ? NONE : id_map_get(&counter->entries, id_pair(whole, phase));
    if (entry == NONE)
        return false;
    struct thread_usage *threads = counter->usages->threads.items;
    add_to_both(counter, phase, &threads[entry].usage, &threads[whole].usage, figure, value);
    return true;
}

static uint32_t enter(struct usages *usages, uint32_t *position, struct thread_usage thread)
{
    if (*position == NONE) {
        *position = usages->threads.count;
        VECTOR_PUSH(usages->threads, thread);
    }
    usages->threads.items[*position].name = thread.name;
    return *position;
}

static void count_thread(struct counter *counter, const struct timeline *timeline,
                         const json_t *row)
{
    static const enum usage_figure states[] = {USAGE_USER, USAGE_SYSTEM, USAGE_WAITING,
                                               USAGE_BLOCKED};
    uint32_t phase = timeline->part->phase;
    uint32_t process = recorded_process_key(timeline->process);
    int tid = (int)details_integer(row, "tid");
    struct thread_usage thread = {EVERY_PHASE, timeline->process->pid, tid,
                                  timeline_thread_name(timeline, row), unknown_usage()};
    if (counter->filter.words->count && !thread_filter_admits(&counter->filter, tid, thread.name))
        return;
    uint32_t whole =
        enter(counter->usages, id_map_slot(&counter->threads, id_pair(process, tid)), thread);
    thread.phase = phase;
    enter(counter->usages, id_map_slot(&counter->entries, id_pair(whole, phase)), thread);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        double time = (double)details_integer(row, usage_types[states[i]].key);
        add_to_thread(counter, phase, process, tid, states[i], time);
        add_to_thread(counter, phase, process, tid, USAGE_WALL, time);
        /* The kernel's figures for the whole process are better, but a flush has none. */
        bool in_index =
            !counter->filter.words->count && (states[i] == USAGE_USER || states[i] == USAGE_SYSTEM);
        if (!in_index || !counter->recording->spans.items[timeline->part->span].details)
            add_to_phase(counter, phase, states[i], time);
    }
}

/* With --pid, a phase lasts while one of those processes is alive in it. */
static void count_wall_time(struct counter *counter, const struct view *view)
{
    const struct recording *recording = counter->recording;
    AUTO_FREE struct recorded_phase *lives = xcalloc(recording->phases.count, sizeof(*lives));
    for (size_t i = 0; view->selection.pids.count && i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        if (span->phase == NONE || !view->selected_processes[span->process])
            continue;
        struct recorded_phase *life = &lives[span->phase];
        life->start = life->end && life->start < span->start ? life->start : span->start;
        life->end = life->end > span->end ? life->end : span->end;
    }
    for (size_t i = 0; i < recording->phases.count; i++) {
        const struct recorded_phase *phase =
            view->selection.pids.count ? &lives[i] : &recording->phases.items[i];
        if (view->selected_phases[i] && phase->start >= 0 && phase->end >= phase->start)
            add_to_phase(counter, i, USAGE_WALL, (double)(phase->end - phase->start));
    }
}

static void count_spans(struct counter *counter, const struct view *view)
{
    const struct recording *recording = counter->recording;
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        bool is_selected = span->phase != NONE && view->selected_phases[span->phase] &&
                           view->selected_processes[span->process];
        const json_t *usage = is_selected ? json_object_get(span->details, "usage") : NULL;
        if (!usage)
            continue;
        add_to_phase(counter, span->phase, USAGE_USER, (double)details_integer(usage, "user"));
        add_to_phase(counter, span->phase, USAGE_SYSTEM, (double)details_integer(usage, "system"));
        add_to_phase(counter, span->phase, USAGE_SYSTEM, (double)span_exit_time(recording, span));
    }
}

/* In a phase that a profiler saw, a thread without samples has 0, not an unknown figure. */
static void mark_known(struct counter *counter, const struct profile *profile,
                       enum usage_figure figure, bool by_thread)
{
    struct usages *usages = counter->usages;
    for (size_t i = 0; i < profile->sources.count; i++)
        add_to_phase(counter, profile->sources.items[i].phase, figure, 0);
    for (size_t i = 0; by_thread && i < usages->threads.count; i++) {
        struct thread_usage *thread = &usages->threads.items[i];
        if (thread->phase == EVERY_PHASE || !isnan(usages->phases[thread->phase].figures[figure]))
            add(&thread->usage, figure, 0);
    }
}

/* `counted` picks samples by their node; NULL takes all. */
static void count_samples(struct counter *counter, struct measure measure, enum usage_figure figure,
                          const bool *counted)
{
    const struct profile *profile = measure.profile;
    if (!measure.metric)
        return;
    bool by_thread = profile->kind != PROFILE_CALLGRIND;
    double in_no_row = 0, whole = 0;
    mark_known(counter, profile, figure, by_thread);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const struct source *source = &profile->sources.items[sample->source];
        double value = measure.metric->values[i] / source_scale(profile, source, measure.metric);
        if (value == 0 || (counted && !counted[sample->node]))
            continue;
        add_to_phase(counter, source->phase, figure, value);
        whole += value;
        uint32_t process = id_map_get(&counter->processes, (uintptr_t)source->process);
        if (by_thread &&
            !add_to_thread(counter, source->phase, process, (int)sample->thread, figure, value) &&
            !add_to_thread(counter, source->phase, process, 0, figure, value) &&
            counter->threads.count)
            in_no_row += value;
    }
    if (in_no_row > 0.01 * whole)
        sentences_add(&counter->usages->notes,
                      "%s of %s is in no thread's row, as when a thread ends before it is seen.",
                      amount(in_no_row, measure.metric->unit).text, measure.metric->name);
}

static void count_allocator_time(struct counter *counter, const struct view *view)
{
    struct measure cpu = view_find(view, "cpu"), allocs = view_find(view, "allocs");
    bool has_allocations = allocs.metric && measure_total(allocs, EVERY_PHASE) > 0;
    if (!cpu.metric)
        return;
    AUTO_FREE bool *nodes = allocator_nodes(cpu.profile);
    /* An allocator that is compiled in may go by any name, or by none. */
    if (!memchr(nodes, true, cpu.profile->nodes.count) && !has_allocations) {
        sentences_add(&counter->usages->notes,
                      "No sample is in a known allocator, so the time in it is unknown.");
        return;
    }
    count_samples(counter, cpu, USAGE_ALLOCATOR, nodes);
    for (size_t i = 0; i < cpu.profile->nodes.count; i++)
        nodes[i] = !nodes[i];
    count_samples(counter, cpu, USAGE_PROGRAM, nodes);
    sentences_add(&counter->usages->notes,
                  "Time in the allocator and in the program is estimated from CPU samples. The "
                  "time per allocation includes its free.");
}

static double ratio(double part, double whole)
{
    return whole > 0 ? round(1000 * part / whole) / 1000 : NAN;
}

static void finish(struct usage *usage, double per)
{
    double *figures = usage->figures;
    double parallelism = ratio(figures[USAGE_USER] + figures[USAGE_SYSTEM], figures[USAGE_WALL]);
    double allocator_mean = ratio(figures[USAGE_ALLOCATOR], figures[USAGE_ALLOCATOR_CALLS]);
    double call_mean = ratio(figures[USAGE_INSTRUCTIONS], figures[USAGE_CALLS]);
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        figures[i] /= per;
    figures[USAGE_PARALLELISM] = parallelism;
    figures[USAGE_ALLOCATOR_MEAN] = allocator_mean > 0 ? allocator_mean : NAN;
    figures[USAGE_CALL_MEAN] = call_mean;
}

static void count_everything(struct counter *counter, const struct view *view,
                             const struct timelines *timelines)
{
    for (size_t i = 0; i < counter->recording->processes.count; i++) {
        const struct recorded_process *process = &counter->recording->processes.items[i];
        *id_map_slot(&counter->processes, (uintptr_t)process->id) = recorded_process_key(process);
    }
    count_wall_time(counter, view);
    if (view->selection.threads.count == 0)
        count_spans(counter, view);
    for (size_t i = 0; i < timelines->count; i++) {
        const json_t *rows = json_object_get(timelines->items[i].document, "threads");
        for (size_t j = 0; j < json_array_size(rows); j++)
            count_thread(counter, &timelines->items[i], json_array_get(rows, j));
    }
    /* Only functions' names tell the allocator from the program. */
    if (view->selection.by == BY_FUNCTION && !view->selection.mine)
        count_allocator_time(counter, view);
    count_samples(counter, view_find(view, "allocs"), USAGE_ALLOCATOR_CALLS, NULL);
    count_samples(counter, view_find(view, "calls"), USAGE_CALLS, NULL);
    count_samples(counter, view_find(view, "Ir"), USAGE_INSTRUCTIONS, NULL);
}

void usages_compute(const struct view *view, const struct timelines *timelines,
                    struct usages *usages)
{
    const struct selection *selection = &view->selection;
    size_t phase_count = view->recording ? view->recording->phases.count : 1;
    double per = selection->per ? selection->per : 1;
    *usages = (struct usages){.phases = xcalloc(phase_count, sizeof(struct usage)),
                              .all = unknown_usage()};
    for (size_t i = 0; i < phase_count; i++)
        usages->phases[i] = unknown_usage();
    if (!view->recording)
        return;
    struct counter counter = {
        view->recording, view->work, {.words = &selection->threads}, .usages = usages};
    for (size_t i = 0; selection->threads.count && i < view->recording->parts.count; i++)
        thread_filter_learn(&counter.filter, view->recording->parts.items[i].details);
    count_everything(&counter, view, timelines);
    timelines_describe_losses(timelines, &usages->notes);
    if (view_find(view, "Ir").metric)
        sentences_add(&usages->notes, "Times are valgrind's, under which threads take turns, and "
                                      "one that awaits its turn counts as blocked.");
    if (selection->focus.count || selection->ignore.count)
        sentences_add(&usages->notes, "--focus and --ignore filter the profilers' costs, but not "
                                      "wall, user, system, waiting or blocked time.");
    if (selection->threads.count)
        sentences_add(&usages->notes,
                      "--thread doesn't filter a phase's wall time or resident memory.");
    finish(&usages->all, per);
    for (size_t i = 0; i < phase_count; i++)
        if (view->selected_phases[i])
            finish(&usages->phases[i], per);
    for (size_t i = 0; i < usages->threads.count; i++)
        finish(&usages->threads.items[i].usage, per);
    id_map_free(&counter.filter.named);
    id_map_free(&counter.threads);
    id_map_free(&counter.entries);
    id_map_free(&counter.processes);
}

void usages_free(struct usages *usages)
{
    free(usages->phases);
    free(usages->threads.items);
    free(usages->notes.items);
}

json_t *usage_json(const struct usage *usage)
{
    json_t *json = json_object();
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        json_object_set_new(json, usage_types[i].key, json_figure(usage->figures[i]));
    return json;
}
