#include "control/profilers.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/note.h"
#include "base/recording.h"
#include "control/gate.h"
#include "control/heritage.h"

/* In the order of saving, so that each counts the least of the others' work. */
struct profiler profilers[PROFILER_COUNT] = {
    [CALLGRIND] = {.backend = &callgrind_backend},
    [CPU] = {.backend = &cpu_backend, .tuning_key = "hz"},
    [HEAP] = {.backend = &heap_backend, .tuning_key = "heap"},
};
struct profiler_sets profiler_sets;
const struct backend *backends[PROFILER_COUNT + 2];

static bool timeline_running, timeline_collected;
static uint64_t span_number, span_start;
static struct rusage usage_at_start;

void profilers_load(void)
{
    size_t count = 0;
    for (int i = 0; i < PROFILER_COUNT; i++)
        if (!profilers[i].backend->left_out)
            backends[count++] = profilers[i].backend;
    backends[count] = &timeline_backend;
    NOTIFY_BACKENDS(load);
}

bool profilers_parse(const char *list, unsigned *set, struct failure *failure)
{
    static const char separators[] = ", \t\r\n";
    *set = 0;
    for (size_t length; list && *(list += strspn(list, separators)); list += length) {
        length = strcspn(list, separators);
        int i = 0;
        while (i < PROFILER_COUNT && (strlen(profilers[i].backend->name) != length ||
                                      strncasecmp(list, profilers[i].backend->name, length) != 0))
            i++;
        if (i == PROFILER_COUNT)
            return fail_with(failure,
                             "there is no profiler \"%.*s\"; choose heap, cpu or callgrind",
                             length < 64 ? (int)length : 64, list);
        *set |= 1U << i;
    }
    return true;
}

void profilers_format(unsigned set, struct text *list)
{
    const char *comma = "";
    for (int i = PROFILER_COUNT - 1; i >= 0; i--) {
        if (set_has(set, i)) {
            text_format(list, "%s%s", comma, profilers[i].backend->name);
            comma = ",";
        }
    }
}

bool profiler_is_available(int index, struct failure *why_not)
{
    const struct backend *backend = profilers[index].backend;
    return backend->left_out ? fail_with(why_not, "%s", backend->left_out)
                             : backend->probe(why_not);
}

unsigned profilers_default(void)
{
    struct failure ignored;
    if (profiler_is_available(CALLGRIND, &ignored))
        return 1U << CALLGRIND;
    unsigned both = 1U << HEAP | 1U << CPU, available = 0;
    for (int i = 0; i < PROFILER_COUNT; i++)
        if (set_has(both, i))
            available |= profiler_is_available(i, &ignored) << i;
    return available ? available : both;
}

static void mark_span_start(void)
{
    span_start = clock_read(CLOCK_REALTIME);
    getrusage(RUSAGE_SELF, &usage_at_start);
}

static void begin_span(uint64_t number)
{
    span_number = number;
    profiler_sets.collected = profiler_sets.running;
    timeline_collected = timeline_running;
    mark_span_start();
}

void span_begin_first(void)
{
    begin_span(1);
}

uint64_t span_current_number(void)
{
    return span_number;
}

bool timeline_is_running(void)
{
    return timeline_running;
}

static bool start_one(int index, const struct options *options)
{
    struct profiler *profiler = &profilers[index];
    if (!profiler_is_available(index, &profiler->failed_start) ||
        !profiler->backend->start(options, &profiler->failed_start))
        return false;
    const char *tuning = profiler->tuning_key ? option_value(options, profiler->tuning_key) : NULL;
    snprintf(profiler->tuning, sizeof(profiler->tuning), "%s", tuning ? tuning : "");
    profiler->failed_start.message[0] = '\0';
    profiler_sets.selected |= 1U << index;
    profiler_sets.running |= 1U << index;
    profiler_sets.collected |= 1U << index;
    return true;
}

static void start_timeline(void)
{
    struct failure failure;
    timeline_running = timeline_backend.start(NULL, &failure);
    timeline_collected |= timeline_running;
    if (!timeline_running)
        note("%s", failure.message);
}

bool profilers_start(unsigned set, const struct options *options, struct failure *failure)
{
    bool all_started = true;
    if (!profiler_sets.collected)
        mark_span_start();
    gate_set_loading(true);
    descriptor_hold_begin();
    for (int i = PROFILER_COUNT - 1; i >= 0; i--) {
        if (set_has(set, i) && !start_one(i, options) && all_started) {
            *failure = profilers[i].failed_start;
            all_started = false;
        }
    }
    if (profiler_sets.running && !timeline_running)
        start_timeline();
    descriptor_hold_end();
    gate_set_loading(false);
    heritage_publish();
    return all_started;
}

static struct span current_span(enum save_reason reason, const char *label,
                                struct span_output *output)
{
    if (reason != SAVE_PEEK)
        heritage_find_parent();
    return (struct span){.reason = reason,
                         .label = label,
                         .number = span_number,
                         .start = span_start,
                         .output = output};
}

bool profilers_stop(unsigned set, struct span_output *output, struct failure *failure)
{
    struct span span = current_span(SAVE_STOP, NULL, output);
    struct failure later;
    bool all_stopped = true;
    /* The timeline goes first, since its last reading asks the heap tracker. */
    if (timeline_running && !(profiler_sets.running & ~set)) {
        timeline_backend.stop(&span, &later);
        timeline_running = false;
    }
    for (int i = 0; i < PROFILER_COUNT; i++)
        if (set_has(set, i)) {
            if (profilers[i].backend->stop(&span, all_stopped ? failure : &later))
                profiler_sets.running &= ~(1U << i);
            else
                all_stopped = false;
        }
    if (profiler_sets.running && !timeline_running)
        start_timeline();
    heritage_publish();
    return all_stopped;
}

static bool save(unsigned set, struct span *span, struct failure *failure)
{
    struct failure later;
    bool all_saved = true;
    for (int i = 0; i < PROFILER_COUNT; i++)
        if (set_has(set, i))
            all_saved &= profilers[i].backend->save(span, all_saved ? failure : &later);
    if (timeline_collected && span->reason != SAVE_PEEK)
        all_saved &= timeline_backend.save(span, all_saved ? failure : &later);
    return all_saved;
}

bool profilers_save(unsigned set, enum save_reason reason, struct span_output *output,
                    struct failure *failure)
{
    struct span span = current_span(reason, NULL, output);
    return save(set, &span, failure);
}

static int64_t nanoseconds_between(struct timeval from, struct timeval to)
{
    return (to.tv_sec - from.tv_sec) * (int64_t)SECOND + (to.tv_usec - from.tv_usec) * 1000;
}

/* Called before the span is saved: that work is no part of the phase. */
static void describe_end(struct text *line, const char *reason, const char *label,
                         const char *phase)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    recording_begin_line(line, "end");
    json_integer(line, "span", (int64_t)span_number);
    json_string(line, "reason", reason);
    if (label)
        json_string(line, "label", label);
    if (phase)
        json_string(line, "phase", phase);
    json_integer(line, "start", (int64_t)span_start);
    json_integer(line, "time", (int64_t)clock_read(CLOCK_REALTIME));
    json_open(line, "usage", '{');
    json_integer(line, "user", nanoseconds_between(usage_at_start.ru_utime, usage.ru_utime));
    json_integer(line, "system", nanoseconds_between(usage_at_start.ru_stime, usage.ru_stime));
    json_close(line, '}');
}

void span_begin_next(bool saved)
{
    for (int i = 0; i < PROFILER_COUNT; i++)
        if (set_has(profiler_sets.collected, i))
            profilers[i].backend->reset(saved);
    if (timeline_collected)
        timeline_backend.reset(saved);
    begin_span(span_number + 1);
}

bool span_finish(const struct span_end *end, struct failure *failure)
{
    const char *reason = end->reason == SAVE_DUMP   ? "dump"
                         : end->reason == SAVE_EXIT ? "exit"
                                                    : "exec";
    struct span span = current_span(end->reason, end->label, end->output);
    struct text line = {0};
    struct failure later;
    describe_end(&line, reason, end->label, end->phase);
    bool saved = save(profiler_sets.collected, &span, failure);
    if (!saved && end->reason == SAVE_DUMP) {
        text_free(&line);
        return false;
    }
    /* At an exit or an exec there is no second try, so what was saved has to do. */
    bool ended = recording_append(&line, saved ? failure : &later);
    if (ended && end->reason != SAVE_EXIT)
        span_begin_next(true);
    return saved && ended;
}

bool span_discard(const char *phase, struct failure *failure)
{
    if (recording_exists()) {
        struct text line = {0};
        heritage_find_parent();
        describe_end(&line, "zero", NULL, phase);
        if (!recording_append(&line, failure))
            return false;
    }
    span_begin_next(false);
    return true;
}
