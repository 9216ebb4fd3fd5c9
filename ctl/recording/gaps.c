#include "recording/gaps.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/intern.h"
#include "layout.h"
#include "model/amount.h"

/* A new program has this long to write its first line, in nanoseconds. */
#define START_UP_TIME INT64_C(3000000000)

enum { REPEATED_GAPS_MAX = 1 << 20 };

/* Of a span that was cut short; 0 for a part that it lacks. */
struct save_times {
    int64_t oldest, heap;
};

struct finder {
    struct recording *recording;
    const struct verbs *verbs;
    uint32_t exit_phase;
    struct id_map unprofiled; /* by process key: the last that ran without the agent */
    struct save_times *saved; /* by span */
};

static void add(struct finder *finder, uint32_t process, uint32_t phase, const char *kind,
                const char *profiler, const char *what)
{
    const struct recorded_process *image = &finder->recording->processes.items[process];
    if (phase == NONE)
        return;
    const char *sentence =
        intern_format("%s (%d) %s.", image->name[0] ? image->name : "a process", image->pid, what);
    VECTOR_PUSH(finder->recording->gaps,
                (struct recorded_gap){process, phase, kind, profiler, intern_printable(sentence)});
}

static const char *duration(int64_t from, int64_t to)
{
    return intern(amount(to > from ? (double)(to - from) : 0, UNIT_NANOSECONDS).text);
}

static const char *how_it_ended(const struct recorded_process *process)
{
    const char *signal = details_text(process->wait, "signal");
    if (process->has_successor)
        return "ran another program by a raw system call";
    if (signal[0])
        return intern_format("was killed by SIG%s", signal);
    if (process->wait)
        return intern_format("left with status %d by a raw system call, as Go programs do",
                             (int)details_integer(process->wait, "status"));
    return "ended without saving, as after SIGKILL, an OOM kill or Go's exit";
}

/* A growing heap is saved more often than the rest. */
static const char *what_is_missing(const struct recorded_process *process,
                                   const struct recorded_span *span, struct save_times saved)
{
    int64_t death = process->has_successor ? 0 : details_time(process->wait, "time");
    bool heap_is_newer = saved.heap - saved.oldest > (saved.oldest - span->start) / 10;
    if (saved.oldest && death)
        return intern_format(
            "up to the last %s of its %s are missing%s", duration(saved.oldest, death),
            duration(span->start, death),
            heap_is_newer ? intern_format(", but only %s of its heap", duration(saved.heap, death))
                          : "");
    if (saved.oldest)
        return intern_format("what it did after its first %s in the phase may be missing%s",
                             duration(span->start, saved.oldest),
                             heap_is_newer ? intern_format(", but its heap was saved at %s",
                                                           duration(span->start, saved.heap))
                                           : "");
    return death ? intern_format("all of its %s are missing", duration(span->start, death))
                 : "all that it did in the phase is missing";
}

static void check_unfinished(struct finder *finder, uint32_t position)
{
    const struct recorded_span *span = &finder->recording->spans.items[position];
    const struct recorded_process *process = &finder->recording->processes.items[span->process];
    if (!process->is_dead)
        return;
    const char *what = intern_format("%s; %s", how_it_ended(process),
                                     what_is_missing(process, span, finder->saved[position]));
    add(finder, span->process, span->phase, "killed", NULL, what);
}

/* Other signals are how servers and pipelines are usually ended. */
static bool is_crash(const char *signal)
{
    static const char *const crashes[] = {"SEGV", "BUS", "ILL",  "FPE",
                                          "ABRT", "SYS", "TRAP", "XCPU"};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        if (strcmp(signal, crashes[i]) == 0)
            return true;
    return false;
}

static void add_failed_starts(struct finder *finder, uint32_t process, uint32_t phase, json_t *line)
{
    const char *profiler;
    json_t *why;
    json_object_foreach (json_object_get(line, "failed"), profiler, why)
        add(finder, process, phase, "failed-start", intern(profiler),
            intern_format("could not start %s: %s", profiler, intern(json_string_value(why))));
}

static void check_ended(struct finder *finder, const struct recorded_span *span)
{
    const char *signal = details_text(span->details, "signal");
    const char *loss = details_text(span->details, "loss");
    if (is_crash(signal))
        add(finder, span->process, span->phase, "crashed", NULL,
            intern_format("crashed with SIG%s; its costs up to then are all there", signal));
    if (loss[0])
        add(finder, span->process, span->phase, "unsaved", NULL,
            intern_format("could not record all its costs: %s", loss));
    add_failed_starts(finder, span->process, span->phase, span->details);
}

static int compare_events(const void *left, const void *right)
{
    const struct recorded_event *a = left, *b = right;
    return ORDER(a->key, b->key) ?: ORDER(a->time, b->time);
}

/* The process's last event in a range of time, or NULL. */
static const struct recorded_event *last_event(const struct recorded_events *events,
                                               const struct recorded_process *process, int64_t from,
                                               int64_t to)
{
    uint64_t key = recorded_process_key(process);
    size_t first = key ? VECTOR_UPPER_BOUND(*events, key, key - 1) : 0;
    size_t end = VECTOR_UPPER_BOUND(*events, key, key);
    if (first == end)
        return NULL;
    struct recorded_events own = {events->items + first, end - first, 0};
    size_t count = VECTOR_UPPER_BOUND(own, time, to);
    return count && own.items[count - 1].time >= from ? &own.items[count - 1] : NULL;
}

/* The line that named its program as one that is unlikely to get the agent, or NULL. */
static const struct recorded_event *forewarning(const struct recording *recording,
                                                const struct recorded_process *process)
{
    int64_t from = process->details ? process->born : process->born - START_UP_TIME;
    return last_event(&recording->unprofiled, process, from, process->unprofiled_since);
}

/* As after `program & kill $!`: the loader was still at work, so none of the program had run. */
static bool was_ended_while_loading(const struct recording *recording,
                                    const struct recorded_process *process)
{
    int64_t since = process->unprofiled_since;
    const struct recorded_event *death =
        last_event(&recording->deaths, process, since, since + START_UP_TIME);
    return death && death->text[0] && !is_crash(death->text) && strcmp(death->text, "KILL") != 0 &&
           !process->idle_begin && !forewarning(recording, process);
}

static void add_unprofiled(struct finder *finder, uint32_t position, uint32_t phase)
{
    const struct recorded_process *process = &finder->recording->processes.items[position];
    const struct recorded_event *program = forewarning(finder->recording, process);
    const char *what = !process->details ? "ran"
                       : program && program->text[0]
                           ? intern_format("became %s, which ran", program->text)
                           : "became a program that ran";
    if (process->idle_begin)
        add_failed_starts(finder, position, phase, process->idle_begin);
    else
        add(finder, position, phase, "no-agent", NULL,
            intern_format("%s without the agent: it is static or set-user-ID, or lost LD_PRELOAD",
                          what));
}

/* Such a process writes no more lines. Once it has ended, only the dumps that found it running tell
 * which later phases it was in. */
static void check_unprofiled(struct finder *finder, uint32_t position)
{
    struct recording *recording = finder->recording;
    const struct recorded_process *process = &recording->processes.items[position];
    int64_t since = process->idle_begin ? details_time(process->idle_begin, "start")
                                        : process->unprofiled_since;
    if (!since || was_ended_while_loading(recording, process))
        return;
    if (process->is_dead) {
        *id_map_slot(&finder->unprofiled, recorded_process_key(process)) = position;
        const struct recorded_span *verb = verb_after(finder->verbs, position, since);
        add_unprofiled(finder, position, verb ? verb->phase : finder->exit_phase);
    } else if (process->idle_begin || time(NULL) * INT64_C(1000000000) - since > START_UP_TIME) {
        for (size_t i = 0; i < recording->phases.count; i++)
            if (recording->phases.items[i].end >= since &&
                recording->gaps.count < REPEATED_GAPS_MAX)
                add_unprofiled(finder, position, i);
    }
}

/* The shells of system() and popen() have no known pid, so their parent stands for them. */
static void check_shells(struct finder *finder)
{
    const struct recorded_events *events = &finder->recording->unprofiled;
    for (size_t i = 0; i < events->count; i++) {
        const struct recorded_event *event = &events->items[i];
        if (event->pid != 0 || event->writer == NONE)
            continue;
        const struct recorded_span *verb = verb_after(finder->verbs, event->writer, event->time);
        add(finder, event->writer, verb ? verb->phase : finder->exit_phase, "no-agent", NULL,
            "ran a shell command without the agent, since it had changed LD_PRELOAD");
    }
}

static void check_still_unprofiled(struct finder *finder, const struct recorded_span *verb,
                                   uint32_t key)
{
    uint32_t position = id_map_get(&finder->unprofiled, key);
    if (position == NONE)
        return;
    int64_t since = finder->recording->processes.items[position].unprofiled_since;
    const struct recorded_span *first = verb_after(finder->verbs, position, since);
    if (since && since < verb->end && first && first->phase != verb->phase)
        add_unprofiled(finder, position, verb->phase);
}

/* The costs that a verb should have taken stay in the process's span. */
static void check_unanswered(struct finder *finder, const struct recorded_span *verb,
                             uint32_t process, const struct recorded_span *span)
{
    if (span && (details_text(span->details, "phase") == details_text(verb->details, "phase") ||
                 (verb->phase != NONE && span->phase == verb->phase)))
        return; /* it answered late, or ended */
    add(finder, process, verb->phase, "unanswered", NULL, "did not carry out the dump");
    if (span)
        add(finder, process, span->phase, "unanswered", NULL,
            "missed a dump or a zero, so some of its costs here are from before the phase");
}

struct open_span {
    uint64_t process_key;
    int64_t start;
    uint32_t process, span; /* the second is NONE for a running process's current span */
};

NAMED_VECTOR(open_spans, struct open_span);

static int compare_open_spans(const void *left, const void *right)
{
    const struct open_span *a = left, *b = right;
    return ORDER(a->process_key, b->process_key) ?: ORDER(a->start, b->start);
}

static struct open_spans list_spans(const struct recording *recording)
{
    struct open_spans spans = {0};
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct recorded_process *process = &recording->processes.items[i];
        if (!process->is_dead && process->last_begun)
            VECTOR_PUSH(spans, (struct open_span){recorded_process_key(process),
                                                  process->last_begun_at - 1, i, NONE});
    }
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        uint32_t key = recorded_process_key(&recording->processes.items[span->process]);
        VECTOR_PUSH(spans, (struct open_span){key, span->start, span->process, i});
    }
    VECTOR_SORT(spans, compare_open_spans);
    return spans;
}

/* The last span of a process that began before a time, or NULL. */
static const struct open_span *span_at(const struct open_spans *spans, uint64_t key, int64_t time)
{
    size_t first = key ? VECTOR_UPPER_BOUND(*spans, process_key, key - 1) : 0;
    size_t end = VECTOR_UPPER_BOUND(*spans, process_key, key);
    if (first == end)
        return NULL;
    struct open_spans own = {spans->items + first, end - first, 0};
    size_t count = VECTOR_UPPER_BOUND(own, start, time);
    return count ? &own.items[count - 1] : NULL;
}

static void check_absences(struct finder *finder)
{
    const struct recording *recording = finder->recording;
    struct open_spans spans = {0};
    for (size_t i = 0; i < recording->absences.count; i++) {
        const struct recorded_absence *absence = &recording->absences.items[i];
        const struct recorded_span *verb =
            verb_with_token(finder->verbs, absence->machine, absence->token);
        if (absence->unanswered[0] && !spans.items)
            spans = list_spans(recording);
        for (const char *at = absence->unanswered; verb && at; at = strchr(at + 1, ',')) {
            struct recorded_process absent = {.pid = (int)strtol(at + (*at == ','), NULL, 10),
                                              .machine = absence->machine};
            if (absent.pid == 0)
                break;
            check_still_unprofiled(finder, verb, recorded_process_key(&absent));
            const struct open_span *open =
                span_at(&spans, recorded_process_key(&absent), verb->end);
            const struct recorded_span *span =
                open && open->span != NONE ? &recording->spans.items[open->span] : NULL;
            if (open && (!span || !span->details || span->end >= verb->end))
                check_unanswered(finder, verb, open->process, span);
        }
    }
    free(spans.items);
}

void gaps_find(struct recording *recording, const struct verbs *verbs)
{
    AUTO_FREE struct save_times *saved = xcalloc(recording->spans.count, sizeof(*saved));
    struct finder finder = {recording, verbs, NONE, .saved = saved};
    for (size_t i = 0; i < recording->phases.count; i++)
        if (recording->phases.items[i].is_final &&
            (finder.exit_phase == NONE ||
             strcmp(recording->phases.items[i].label, RECORDING_LABEL_EXIT) == 0))
            finder.exit_phase = i;
    for (size_t i = 0; i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        struct save_times *times = &saved[part->span];
        if (!times->oldest || part->time < times->oldest)
            times->oldest = part->time;
        if (strcmp(part->profiler, "heap") == 0)
            times->heap = part->time;
    }
    for (size_t i = 0; i < recording->spans.count; i++) {
        if (recording->spans.items[i].details)
            check_ended(&finder, &recording->spans.items[i]);
        else
            check_unfinished(&finder, i);
    }
    VECTOR_SORT(recording->unprofiled, compare_events);
    VECTOR_SORT(recording->deaths, compare_events);
    for (size_t i = 0; i < recording->processes.count; i++)
        check_unprofiled(&finder, i);
    check_shells(&finder);
    check_absences(&finder);
    id_map_free(&finder.unprofiled);
}
