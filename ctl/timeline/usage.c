#include "timeline/usage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timeline/allocator.h"

static const struct {
    const char *key, *title;
    enum unit unit;
} figures[USAGE_FIGURE_COUNT] = {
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

struct tally {
    const struct recording *recording;
    struct usages *usages;
    struct id_map threads; /* pid and tid -> its entry for EVERY_PHASE */
    struct id_map entries; /* that entry and a phase -> its entry for the phase */
    struct id_map pids;    /* a process image's interned ID -> its pid */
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

static void add_to_phase(struct tally *tally, uint32_t phase, enum usage_figure figure,
                         double value)
{
    add(&tally->usages->phases[phase], figure, value);
    add(&tally->usages->all, figure, value);
}

/* Returns false if the timeline has no such thread in that phase. */
static bool add_to_thread(struct tally *tally, uint32_t phase, int pid, int tid,
                          enum usage_figure figure, double value)
{
    uint32_t whole = id_map_get(&tally->threads, id_pair(pid, tid));
    uint32_t entry = whole == NONE ? NONE : id_map_get(&tally->entries, id_pair(whole, phase));
    if (entry == NONE)
        return false;
    add(&tally->usages->threads.items[whole].usage, figure, value);
    add(&tally->usages->threads.items[entry].usage, figure, value);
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

static void count_thread(struct tally *tally, const struct timeline *timeline, const json_t *row)
{
    static const enum usage_figure states[] = {USAGE_USER, USAGE_SYSTEM, USAGE_WAITING,
                                               USAGE_BLOCKED};
    uint32_t phase = timeline->part->phase;
    int pid = timeline->process->pid;
    int tid = (int)details_integer(row, "tid");
    struct thread_usage thread = {EVERY_PHASE, pid, tid, timeline_thread_name(timeline, row),
                                  unknown_usage()};
    uint32_t whole = enter(tally->usages, id_map_slot(&tally->threads, id_pair(pid, tid)), thread);
    thread.phase = phase;
    enter(tally->usages, id_map_slot(&tally->entries, id_pair(whole, phase)), thread);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        double time = (double)details_integer(row, figures[states[i]].key);
        add_to_thread(tally, phase, pid, tid, states[i], time);
        add_to_thread(tally, phase, pid, tid, USAGE_WALL, time);
        /* The kernel's figures for the whole process are better, but a flush has none. */
        bool in_index = states[i] == USAGE_USER || states[i] == USAGE_SYSTEM;
        if (!in_index || !tally->recording->spans.items[timeline->part->span].details)
            add_to_phase(tally, phase, states[i], time);
    }
}

static void count_spans(struct tally *tally, const struct input *input)
{
    const struct recording *recording = tally->recording;
    for (size_t i = 0; i < recording->phases.count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        if (input->selected_phases[i] && phase->start >= 0 && phase->end >= phase->start)
            add_to_phase(tally, i, USAGE_WALL, (double)(phase->end - phase->start));
    }
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        const json_t *usage = json_object_get(span->details, "usage");
        if (!usage || span->phase == NONE || !input->selected_phases[span->phase] ||
            !input->selected_processes[span->process])
            continue;
        add_to_phase(tally, span->phase, USAGE_USER, (double)details_integer(usage, "user"));
        add_to_phase(tally, span->phase, USAGE_SYSTEM, (double)details_integer(usage, "system"));
    }
}

/* In a phase that a profiler saw, a thread without samples has 0, not an unknown figure. */
static void mark_known(struct tally *tally, const struct profile *profile, enum usage_figure figure,
                       bool by_thread)
{
    struct usages *usages = tally->usages;
    for (size_t i = 0; i < profile->sources.count; i++)
        add_to_phase(tally, profile->sources.items[i].phase, figure, 0);
    for (size_t i = 0; by_thread && i < usages->threads.count; i++) {
        struct thread_usage *thread = &usages->threads.items[i];
        if (thread->phase == EVERY_PHASE || !isnan(usages->phases[thread->phase].figures[figure]))
            add(&thread->usage, figure, 0);
    }
}

/* `counted` picks samples by their node; NULL takes all. */
static void count_samples(struct tally *tally, struct measure measure, enum usage_figure figure,
                          const bool *counted)
{
    const struct profile *profile = measure.profile;
    if (!measure.metric)
        return;
    bool by_thread = profile->kind != PROFILE_CALLGRIND;
    mark_known(tally, profile, figure, by_thread);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const struct source *source = &profile->sources.items[sample->source];
        double value = measure.metric->values[i];
        if (value == 0 || (counted && !counted[sample->node]))
            continue;
        add_to_phase(tally, source->phase, figure, value);
        int pid = (int)id_map_get(&tally->pids, (uintptr_t)source->process);
        if (by_thread &&
            !add_to_thread(tally, source->phase, pid, (int)sample->thread, figure, value) &&
            !add_to_thread(tally, source->phase, pid, 0, figure, value) && tally->threads.count)
            sentences_add(&tally->usages->notes, "Some of \"%s\" is in no thread's row.",
                          measure.metric->name);
    }
}

static void count_allocator_time(struct tally *tally, struct measure cpu)
{
    if (!cpu.metric)
        return;
    AUTO_FREE bool *nodes = allocator_nodes(cpu.profile);
    count_samples(tally, cpu, USAGE_ALLOCATOR, nodes);
    for (size_t i = 0; i < cpu.profile->nodes.count; i++)
        nodes[i] = !nodes[i];
    count_samples(tally, cpu, USAGE_PROGRAM, nodes);
    sentences_add(&tally->usages->notes,
                  "Time in the allocator and in the program is estimated from CPU samples. The "
                  "time per allocation includes its free.");
}

static double ratio(double part, double whole)
{
    return whole > 0 ? round(1000 * part / whole) / 1000 : NAN;
}

static void finish(struct usage *usage, double per)
{
    double *is = usage->figures;
    double parallelism = ratio(is[USAGE_USER] + is[USAGE_SYSTEM], is[USAGE_WALL]);
    double allocator_mean = ratio(is[USAGE_ALLOCATOR], is[USAGE_ALLOCATOR_CALLS]);
    double call_mean = ratio(is[USAGE_INSTRUCTIONS], is[USAGE_CALLS]);
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        is[i] /= per;
    is[USAGE_PARALLELISM] = parallelism;
    is[USAGE_ALLOCATOR_MEAN] = allocator_mean > 0 ? allocator_mean : NAN;
    is[USAGE_CALL_MEAN] = call_mean;
}

static void count_everything(struct tally *tally, const struct input *input,
                             const struct selection *selection, const struct timelines *timelines)
{
    for (size_t i = 0; i < tally->recording->processes.count; i++) {
        const struct recorded_process *process = &tally->recording->processes.items[i];
        *id_map_slot(&tally->pids, (uintptr_t)process->id) = process->pid;
    }
    count_spans(tally, input);
    for (size_t i = 0; i < timelines->count; i++) {
        const json_t *rows = json_object_get(timelines->items[i].document, "threads");
        for (size_t j = 0; j < json_array_size(rows); j++)
            count_thread(tally, &timelines->items[i], json_array_get(rows, j));
    }
    /* Only functions' names tell the allocator from the program. */
    if (selection->by == BY_FUNCTION)
        count_allocator_time(tally, input_find(input, "cpu"));
    count_samples(tally, input_find(input, "allocs"), USAGE_ALLOCATOR_CALLS, NULL);
    count_samples(tally, input_find(input, "calls"), USAGE_CALLS, NULL);
    count_samples(tally, input_find(input, "Ir"), USAGE_INSTRUCTIONS, NULL);
}

void usages_compute(const struct input *input, const struct selection *selection,
                    const struct timelines *timelines, struct usages *usages)
{
    size_t phase_count = input->recording ? input->recording->phases.count : 1;
    double per = selection->per ? selection->per : 1;
    *usages = (struct usages){.phases = xcalloc(phase_count, sizeof(struct usage)),
                              .all = unknown_usage()};
    for (size_t i = 0; i < phase_count; i++)
        usages->phases[i] = unknown_usage();
    if (!input->recording)
        return;
    struct tally tally = {.recording = input->recording, .usages = usages};
    count_everything(&tally, input, selection, timelines);
    timelines_describe_losses(timelines, &usages->notes);
    if (input_find(input, "Ir").metric)
        sentences_add(&usages->notes, "Times are valgrind's, under which threads take turns, and "
                                      "one that awaits its turn counts as blocked.");
    if (selection->focus.count || selection->ignore.count)
        sentences_add(&usages->notes, "--focus and --ignore filter the profilers' costs, but not "
                                      "wall, user, system, waiting or blocked time.");
    finish(&usages->all, per);
    for (size_t i = 0; i < phase_count; i++)
        finish(&usages->phases[i], per);
    for (size_t i = 0; i < usages->threads.count; i++)
        finish(&usages->threads.items[i].usage, per);
    id_map_free(&tally.threads);
    id_map_free(&tally.entries);
    id_map_free(&tally.pids);
}

void usages_free(struct usages *usages)
{
    free(usages->phases);
    free(usages->threads.items);
    free(usages->notes.items);
}

void usage_columns(struct table *table, const struct usage *shown)
{
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        table_column(table, figures[i].key,
                     !shown || isnan(shown->figures[i]) ? NULL : figures[i].title,
                     i == USAGE_PARALLELISM ? COLUMN_DECIMAL : COLUMN_AMOUNT, figures[i].unit);
}

void usage_cells(struct table *table, const struct usage *usage)
{
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        table_number(table, usage->figures[i]);
}

json_t *usage_json(const struct usage *usage)
{
    json_t *json = json_object();
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        json_object_set_new(json, figures[i].key, json_figure(usage->figures[i]));
    return json;
}
