#include "control/profilers.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

#include "control/checkpoint_policy.h"
#include "control/exec_state.h"
#include "control/fatal_signals.h"
#include "control/patching.h"
#include "os/descriptor.h"
#include "os/signal_names.h"
#include "os/signal_stack.h"
#include "output/checkpoint.h"
#include "output/note.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/clock.h"

#define SHORT_LIFE (20 * MILLISECOND) /* of CPU time */

static struct profiler profilers[BACKEND_COUNT];
static struct profiler_sets sets, companions;
static uint64_t span_number, span_start;
static bool span_has_parts, span_has_ended;
static struct rusage usage_at_start;

struct profiler_sets profiler_sets(void)
{
    return sets;
}

const struct profiler *profiler_at(int index)
{
    return &profilers[index];
}

void profilers_select(unsigned set)
{
    sets.selected = set;
    if (set)
        signal_stacks_enable();
}

void profilers_forget(void)
{
    sets = (struct profiler_sets){0};
}

static unsigned of_kind(enum backend_kind kind)
{
    unsigned set = 0;
    for (int i = 0; i < BACKEND_COUNT; i++)
        set |= (unsigned)(backends[i]->kind == kind) << i;
    return set;
}

unsigned profilers_all(void)
{
    return ((1U << BACKEND_COUNT) - 1) & ~of_kind(BACKEND_COMPANION);
}

static bool fail_for_name(struct failure *failure, const char *name, int length)
{
    struct text names = {0};
    for (int i = BACKEND_COUNT - 1; i >= 0; i--)
        if (set_has(profilers_all(), i))
            text_format(&names, "%s%s", !names.data ? "" : i ? ", " : " or ", backends[i]->name);
    fail_with(failure, "there is no profiler \"%.*s\"; choose %s", length, name,
              names.data ? names.data : "another");
    text_free(&names);
    return false;
}

bool profilers_parse(const char *list, unsigned *set, struct failure *failure)
{
    static const char separators[] = ", \t\r\n";
    *set = 0;
    for (size_t length; list && *(list += strspn(list, separators)); list += length) {
        length = strcspn(list, separators);
        int i = 0;
        while (i < BACKEND_COUNT && (strlen(backends[i]->name) != length ||
                                     strncasecmp(list, backends[i]->name, length) != 0))
            i++;
        if (!set_has(profilers_all(), i))
            return fail_for_name(failure, list, length < 64 ? (int)length : 64);
        *set |= 1U << i;
    }
    return true;
}

void profilers_format(unsigned set, struct text *list)
{
    const char *comma = "";
    for (int i = BACKEND_COUNT - 1; i >= 0; i--) {
        if (set_has(set, i)) {
            text_format(list, "%s%s", comma, backends[i]->name);
            comma = ",";
        }
    }
}

bool profiler_is_available(int index, struct failure *why_not)
{
    const struct backend *backend = backends[index];
    return backend->left_out ? fail_with(why_not, "%s", backend->left_out)
                             : backend->probe(why_not);
}

static unsigned available_among(unsigned set)
{
    struct failure ignored;
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(set, i) && !profiler_is_available(i, &ignored))
            set &= ~(1U << i);
    return set;
}

unsigned profilers_default(void)
{
    unsigned set = available_among(of_kind(BACKEND_PREFERRED));
    set = set ? set : available_among(of_kind(BACKEND_DEFAULT));
    return set ? set : of_kind(BACKEND_DEFAULT);
}

static void mark_span_start(void)
{
    span_start = clock_read(CLOCK_REALTIME);
    getrusage(RUSAGE_SELF, &usage_at_start);
    checkpoint_policy_new_span();
}

static void begin_span(uint64_t number)
{
    span_number = number;
    span_has_parts = span_has_ended = false;
    patching_begin_span(number == 1);
    sets.collected = sets.running;
    companions.collected = companions.running;
    mark_span_start();
}

void span_begin_first(void)
{
    checkpoint_policy_new_process();
    begin_span(1);
    if (sets.running) /* in the child of a fork, whose clocks began at 0 */
        usage_at_start = (struct rusage){0};
}

uint64_t span_current_number(void)
{
    return span_number;
}

static bool has_failed_start(void)
{
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (profilers[i].failed_start.message[0])
            return true;
    return false;
}

static void describe_failed_starts(struct text *line)
{
    if (!has_failed_start())
        return;
    json_open(line, "failed", '{');
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (profilers[i].failed_start.message[0])
            json_string(line, backends[i]->name, profilers[i].failed_start.message);
    json_close(line, '}');
}

void span_announce(void)
{
    struct text line = {0};
    struct failure failure;
    if (!sets.collected && !(has_failed_start() && recording_exists()))
        return;
    recording_begin_line(&line, "begin");
    json_integer(&line, "span", (int64_t)span_number);
    json_integer(&line, "start", (int64_t)span_start);
    if (!sets.collected)
        json_boolean(&line, "idle", true);
    describe_failed_starts(&line);
    exec_state_find_parent();
    if (!recording_append(&line, &failure))
        note("%s", failure.message);
}

bool span_note_absent(const char *phase, const char *unanswered, struct failure *failure)
{
    struct text line = {0};
    if (!recording_exists())
        return true;
    recording_begin_line(&line, "absent");
    json_string(&line, "phase", phase);
    json_string(&line, "unanswered", unanswered);
    json_integer(&line, "time", (int64_t)clock_read(CLOCK_REALTIME));
    return recording_append(&line, failure);
}

static bool start_one(int index, const struct options *options)
{
    struct profiler *profiler = &profilers[index];
    if (!profiler_is_available(index, &profiler->failed_start) ||
        !backends[index]->start(options, &profiler->failed_start))
        return false;
    const char *key = backends[index]->options[0],
               *tuning = key ? option_value(options, key) : NULL;
    snprintf(profiler->tuning, sizeof(profiler->tuning), "%s", tuning ? tuning : "");
    profiler->failed_start.message[0] = '\0';
    sets.selected |= 1U << index;
    sets.running |= 1U << index;
    sets.collected |= 1U << index;
    return true;
}

static void start_companions(void)
{
    struct failure failure;
    for (int i = 0; sets.running && i < BACKEND_COUNT; i++) {
        if (!set_has(of_kind(BACKEND_COMPANION) & ~companions.running, i))
            continue;
        if (backends[i]->start(NULL, &failure))
            companions.running |= 1U << i;
        else
            note("%s", failure.message);
    }
    companions.collected |= companions.running;
}

static unsigned needed_by(unsigned set)
{
    unsigned needed = 0;
    for (int i = 0; i < BACKEND_COUNT; i++)
        for (int k = 0; k < BACKEND_COUNT && set_has(set, i) && backends[i]->needs; k++)
            needed |= (unsigned)(strcmp(backends[k]->name, backends[i]->needs) == 0) << k;
    return needed;
}

bool profilers_start(unsigned set, const struct options *options, struct failure *failure)
{
    bool all_started = true;
    set |= needed_by(set) & ~sets.running;
    if (set)
        signal_stacks_enable();
    if (!sets.collected)
        mark_span_start();
    descriptor_hold_begin();
    for (int i = BACKEND_COUNT - 1; i >= 0; i--) {
        if (set_has(set, i) && !start_one(i, options) && all_started) {
            *failure = profilers[i].failed_start;
            all_started = false;
        }
    }
    start_companions();
    if (sets.selected)
        fatal_signals_take_default();
    descriptor_hold_end();
    if (set)
        span_announce();
    exec_state_publish();
    return all_started;
}

static struct span current_span(enum save_reason reason, const char *label,
                                struct span_output *output)
{
    if (reason != SAVE_PEEK)
        exec_state_find_parent();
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
    /* Companions go first, since the timeline's last reading asks the heap tracker. */
    for (int i = 0; !(sets.running & ~set) && i < BACKEND_COUNT; i++) {
        if (set_has(companions.running, i))
            backends[i]->stop(&span, &later);
        companions.running &= ~(1U << i);
    }
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(set, i)) {
            if (backends[i]->stop(&span, all_stopped ? failure : &later))
                sets.running &= ~(1U << i);
            else
                all_stopped = false;
        }
    start_companions();
    exec_state_publish();
    return all_stopped;
}

static bool save(unsigned set, struct span *span, struct failure *failure)
{
    struct failure later;
    bool all_saved = true;
    set |= span->reason == SAVE_PEEK ? 0 : companions.collected;
    span_has_parts |= span->reason != SAVE_PEEK;
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(set, i))
            all_saved &= backends[i]->save(span, all_saved ? failure : &later);
    return all_saved;
}

bool profilers_save(unsigned set, enum save_reason reason, struct span_output *output,
                    struct failure *failure)
{
    struct span span = current_span(reason, NULL, output);
    return save(set, &span, failure);
}

/* Only valgrind can save callgrind's costs, and a timer's work would make them vary. */
bool profilers_can_checkpoint(void)
{
    return sets.collected && !(sets.collected & of_kind(BACKEND_PREFERRED));
}

/* Sleep is profiled by the ticks, and callgrind's counts must not depend on when they begin. */
bool profilers_can_wait_for_first_tick(void)
{
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(sets.selected, i) && backends[i]->counts_sleep)
            return false;
    return !(sets.selected & of_kind(BACKEND_PREFERRED));
}

void profilers_checkpoint(const struct backend *only)
{
    struct span span = {.reason = SAVE_CHECKPOINT, .number = span_number, .start = span_start};
    struct failure ignored;
    if (!recording_announce(&ignored))
        return;
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(sets.collected | companions.collected, i) && (!only || backends[i] == only))
            backends[i]->save(&span, &ignored);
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
    patching_describe_work(line);
    json_open(line, "usage", '{');
    json_integer(line, "user", nanoseconds_between(usage_at_start.ru_utime, usage.ru_utime));
    json_integer(line, "system", nanoseconds_between(usage_at_start.ru_stime, usage.ru_stime));
    json_close(line, '}');
    /* As a wait will count it, so that a reader can tell what the exit itself took. */
    struct rusage children;
    if (strcmp(reason, "exit") == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0)
        json_integer(line, "cpu_time",
                     (int64_t)(usage_cpu_time(&usage) + usage_cpu_time(&children)));
    describe_failed_starts(line);
}

void span_begin_next(bool saved)
{
    checkpoints_delete();
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(sets.collected | companions.collected, i))
            backends[i]->reset(saved);
    begin_span(span_number + 1);
}

/* Only a file replaces one that was flushed; figures in the end line would add to it. */
static bool is_short_life(enum save_reason reason)
{
    return reason != SAVE_DUMP && span_number == 1 && !span_has_parts &&
           exec_state_is_descendant() && clock_read(CLOCK_PROCESS_CPUTIME_ID) < SHORT_LIFE;
}

bool span_finish(const struct span_end *end, struct failure *failure)
{
    const char *reason = end->reason == SAVE_DUMP   ? "dump"
                         : end->reason == SAVE_EXIT ? "exit"
                                                    : "exec";
    struct span span = current_span(end->reason, end->label, end->output);
    span.find_leaks = end->find_leaks;
    struct text line = {0};
    struct failure later;
    span.is_short = is_short_life(end->reason);
    span.end_line = &line;
    describe_end(&line, reason, end->label, end->phase);
    if (end->work)
        json_integer(&line, "work", (int64_t)end->work);
    if (end->signal)
        json_string(&line, "signal", signal_name(end->signal, (char[SIGNAL_NAME_MAX]){0}));
    bool saved = save(sets.collected, &span, failure);
    if (!saved && end->reason == SAVE_DUMP) {
        text_free(&line);
        return false;
    }
    /* At an exit or an exec there is no second try, so what was saved has to do. */
    if (!saved || end->loss)
        json_string(&line, "loss", saved ? end->loss : failure->message);
    if (end->reason == SAVE_DUMP ? sets.running && !end->is_last : end->has_successor)
        json_boolean(&line, "continues", true);
    bool ended = recording_append(&line, saved ? failure : &later);
    if (ended)
        checkpoints_delete();
    span_has_ended = ended;
    if (end->reason == SAVE_DUMP)
        span_continue();
    return saved && ended;
}

void span_continue(void)
{
    if (span_has_ended)
        span_begin_next(true);
}

bool span_discard(const char *phase, struct failure *failure)
{
    if (recording_exists()) {
        struct text line = {0};
        exec_state_find_parent();
        describe_end(&line, "zero", NULL, phase);
        if (sets.running)
            json_boolean(&line, "continues", true);
        if (!recording_append(&line, failure))
            return false;
    }
    span_begin_next(false);
    return true;
}
