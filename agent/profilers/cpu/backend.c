/* The CPU profiler's verbs.
 *
 * Timers on each thread's CPU time (timers.h) interrupt it at some rate (rate.h). The handler
 * (sampler.h) takes its stack (walker.h) and queues it, to be summed later (samples.h). A save
 * divides the time that the kernel counted among the stacks (shares.h), and writes a file (file.h).
 */

#include <stdio.h>

#include "layout.h"
#include "os/glibc.h"
#include "os/idleness.h"
#include "os/modules.h"
#include "output/part.h"
#include "profilers/backends.h"
#include "profilers/callgrind/callgrind.h"
#include "profilers/cpu/file.h"
#include "profilers/cpu/rate.h"
#include "profilers/cpu/sampler.h"
#include "profilers/cpu/timers.h"
#include "profilers/cpu/walker.h"
#include "util/settings.h"

/* How often to look for threads that nothing announces. */
#define SEARCH_INTERVAL (250 * MILLISECOND)
#define SEARCH_INTERVAL_PER_THREAD MILLISECOND
#define LONGEST_PAUSE (5 * SECOND)

#define UNSAMPLED_WORTH_A_NOTE (50 * MILLISECOND)

/* Microseconds. Short processes that got no sample have equal files if their times round alike. */
enum { NEUTRAL_PERIOD = 50 };

static bool started;
static char file_name[PROTOCOL_FILE_NAME_MAX + 1];
static uint64_t shortest_period; /* within this span, or 0 */
static uint64_t search_due, requests_seen;

static bool probe(struct failure *why_not)
{
    return !callgrind_under_valgrind() ||
           fail_with(why_not, "the process runs under valgrind, whose time the samples would "
                              "measure; use callgrind, or launch it without valgrind");
}

static uint64_t current_period(void)
{
    return rate_period(sampler_count());
}

static void update(void)
{
    uint64_t asked = current_period();
    sampler_update(asked);
    uint64_t period = current_period();
    if (period != asked)
        sampler_update(period);
    if (!shortest_period || period < shortest_period)
        shortest_period = period;
}

static bool start(const struct options *options, struct failure *failure)
{
    const char *name = option_value(options, "file"), *hz = option_value(options, "hz");
    if (name && !part_name_allowed(name))
        return fail_with(failure, "the file's name must be a plain name that is free in the "
                                  "recording, with no slash and no leading dot");
    if (!rate_choose(hz || rate_is_given() ? hz : setting(ENV_CPU_HZ), failure))
        return false;
    thread_registry_refresh();
    int error = sampler_start(current_period());
    if (error)
        return fail_with(failure, "cannot make a CPU timer: %s", error_text(error));
    started = true;
    /* Whoever names a rate learns at once whether it can be had. */
    if (rate_is_given())
        timers_hurry();
    update();
    if (name)
        snprintf(file_name, sizeof(file_name), "%s", name);
    return true;
}

static bool stop(struct span *span, struct failure *failure)
{
    (void)span, (void)failure;
    sampler_stop();
    started = false;
    return true;
}

/* Wakes the control thread ever more rarely while the program sleeps. */
static uint64_t tick(uint64_t now)
{
    static uint64_t count_at_search, busy_at, serial_seen;
    if (!sampler_is_running())
        return NEVER;
    uint64_t requests = backends_tick_requests();
    bool searches = now >= search_due;
    if (searches) {
        thread_registry_refresh();
        search_due = now + SEARCH_INTERVAL + thread_registry_size() * SEARCH_INTERVAL_PER_THREAD;
        if (!busy_at || sampler_count() != count_at_search)
            busy_at = now;
        count_at_search = sampler_count();
    }
    /* Another part of the agent may have found a thread. */
    uint64_t serial = thread_registry_last_serial();
    if (searches || requests != requests_seen || serial != serial_seen || !shortest_period)
        update();
    serial_seen = serial;
    requests_seen = requests;
    uint64_t idle = search_due - busy_at;
    return idleness_put_off(search_due + (idle < SECOND          ? 0
                                          : idle < LONGEST_PAUSE ? idle
                                                                 : LONGEST_PAUSE));
}

static void describe_notes(struct text *json, uint64_t unsampled, uint64_t total)
{
    struct text notes = {0}, rate = {0};
    if (rate_is_given())
        rate_explain(&rate);
    if (rate.data)
        json_string(&notes, NULL, rate.data);
    if (walker_problem())
        json_string(&notes, NULL, walker_problem());
    if (unsampled >= UNSAMPLED_WORTH_A_NOTE && unsampled >= total / 50)
        json_string(&notes, NULL,
                    "The row profctl_unsampled_time is CPU time in which no sample could be "
                    "taken, as in threads too short for one, or in system calls that a busy "
                    "machine ran between the kernel's ticks.");
    if (notes.length) {
        json_open(json, "notes", '[');
        json_splice(json, &notes);
        json_close(json, ']');
    }
    text_free(&notes);
    text_free(&rate);
}

static bool make_file(struct cpu_file *file, bool is_neutral)
{
    modules_refresh();
    const struct samples *samples = sampler_hold();
    if (!samples)
        return false;
    struct shares shares;
    bool made = shares_make(&shares, samples, shortest_period ? shortest_period : current_period());
    if (made) {
        if (is_neutral && samples->stacks.count == 0)
            shares_set_period(&shares, NEUTRAL_PERIOD);
        cpu_file_make(file, samples, &shares, is_neutral);
        describe_notes(&file->details, shares.unsampled, file->time);
    }
    sampler_release();
    shares_free(&shares);
    return made && !file->content.failed;
}

static bool open_part(struct part *part, struct span *span, struct failure *failure)
{
    return file_name[0] ? part_open(part, span, "cpu", RECORDING_CPU_SUFFIX, 0, file_name, failure)
                        : part_open_sharable(part, span, "cpu", RECORDING_CPU_SUFFIX, failure);
}

static bool save(struct span *span, struct failure *failure)
{
    if (span->reason == SAVE_EXIT || span->reason == SAVE_EXEC)
        sampler_stop();
    struct part part;
    if (!open_part(&part, span, failure))
        return false;
    struct cpu_file file = {0};
    bool done = make_file(&file, part.is_neutral) ||
                fail_with(failure, "there is no memory for the CPU profile");
    part.details = file.details;
    /* The moment between a fork and its exec isn't worth a file. */
    if (done && (span->reason != SAVE_EXEC || file.samples || file.time >= MILLISECOND)) {
        part_write(&part, file.content.data, file.content.length);
        done = part_commit(&part, failure);
    } else {
        part_discard(&part);
    }
    text_free(&file.content);
    return done;
}

/* Sampling ends for an exec or an exit, which may fail. */
static void resume(void)
{
    if (started && !sampler_is_running())
        sampler_start(current_period());
}

static void reset(bool saved)
{
    sampler_reset(saved);
    shortest_period = 0;
    /* The name goes to the first phase that is kept. */
    if (saved)
        file_name[0] = '\0';
    resume();
}

static void status(struct text *json)
{
    struct text sentence = {0};
    if (!started)
        return;
    json_integer(json, "hz", (int64_t)((SECOND + current_period() / 2) / current_period()));
    json_string(json, "walker", walker_name());
    rate_explain(&sentence);
    if (sentence.data)
        json_string(json, "note", sentence.data);
    text_free(&sentence);
}

static void after_fork(bool in_child)
{
    if (!in_child)
        return;
    file_name[0] = '\0';
    shortest_period = 0;
    sampler_after_fork();
    thread_registry_add(getpid());
    resume();
}

const struct backend cpu_backend = {
    .name = "cpu",
    .kind = BACKEND_DEFAULT,
    .can_peek = true,
    .options = {"hz", "file"},
    .setting = ENV_CPU_HZ,
    .probe = probe,
    .start = start,
    .stop = stop,
    .save = save,
    .reset = reset,
    .load = walker_load,
    .before_main = sampler_exclude_start_up,
    .status = status,
    .tick = tick,
    .after_fork = after_fork,
    .before_exec = sampler_stop,
    .after_failed_exec = resume,
    .thread_started = sampler_thread_started,
    .thread_ending = sampler_thread_ending,
    .before_unload = sampler_before_unload,
};
