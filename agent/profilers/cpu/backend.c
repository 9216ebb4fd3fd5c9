/* The CPU profiler's verbs.
 *
 * A timer on the process's CPU time (timer.h) interrupts the running thread, whose stack (walker.h)
 * goes into a table (sampler.h, samples.h). A save turns the table into a file (file.h).
 */

#include <stdio.h>
#include <stdlib.h>

#include "layout.h"
#include "output/part.h"
#include "profilers/backend.h"
#include "profilers/callgrind/callgrind.h"
#include "profilers/cpu/cpu.h"
#include "profilers/cpu/file.h"
#include "profilers/cpu/mask.h"
#include "profilers/cpu/strays.h"
#include "profilers/cpu/timer.h"
#include "profilers/cpu/walker.h"
#include "util/settings.h"

enum { DEFAULT_HZ = 100, HZ_MAX = 1000000 };

static bool started;
static uint64_t period, shortest_period; /* the second within this span */
static char file_name[PROTOCOL_FILE_NAME_MAX + 1];
static struct tally span_start, last_save;

static bool probe(struct failure *why_not)
{
    if (callgrind_under_valgrind())
        return fail_with(why_not, "the process runs under valgrind, whose time the samples would "
                                  "measure; use callgrind, or launch it without valgrind");
    const char *obstacle = timer_obstacle();
    if (obstacle)
        return fail_with(why_not, "%s; turn its own profiler off, or use callgrind", obstacle);
    return walker_probe(why_not);
}

/* The kernel looks at CPU timers only at its own ticks, so no rate can be higher than theirs. */
static bool choose_period(const struct options *options, struct failure *failure)
{
    const char *given = option_value(options, "hz");
    if (!given && period)
        return true;
    given = given ? given : setting(ENV_CPU_HZ);
    char *end = NULL;
    long hz = given ? strtol(given, &end, 10) : DEFAULT_HZ;
    if (hz < 1 || hz > HZ_MAX || (end && *end))
        return fail_with(failure, "the rate must be from 1 to %d samples a second, not \"%.32s\"",
                         HZ_MAX, given);
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    period = SECOND / hz > (uint64_t)tick.tv_nsec ? SECOND / hz : (uint64_t)tick.tv_nsec;
    return true;
}

static bool start(const struct options *options, struct failure *failure)
{
    const char *name = option_value(options, "file");
    if (name && !part_name_allowed(name))
        return fail_with(failure, "the file's name must be a plain name that is free in the "
                                  "recording, with no slash and no leading dot");
    if (!probe(failure) || !choose_period(options, failure))
        return false;
    sampler_begin(period);
    const char *obstacle = timer_start(sampler_tick, period);
    if (obstacle)
        return fail_with(failure, "%s", obstacle);
    started = true;
    if (!shortest_period || period < shortest_period)
        shortest_period = period;
    if (name)
        snprintf(file_name, sizeof(file_name), "%s", name);
    return true;
}

static bool stop(struct span *span, struct failure *failure)
{
    (void)span, (void)failure;
    timer_stop();
    started = false;
    return true;
}

static struct tally since_span_start(const struct tally *now)
{
    const struct tally *then = &span_start;
    return (struct tally){
        .usage = {now->usage.process - then->usage.process,
                  now->usage.control_thread - then->usage.control_thread},
        .handler_time = now->handler_time - then->handler_time,
        .hook_time = now->hook_time - then->hook_time,
        .lost_time = now->lost_time - then->lost_time,
        .lost = now->lost - then->lost,
        .truncated = now->truncated - then->truncated,
    };
}

static bool write_part(struct span *span, struct cpu_file *file, struct failure *failure)
{
    cpu_file_finish(file);
    if (file->content.failed)
        return fail_with(failure, "there is no memory for the CPU profile");
    struct part part;
    if (!part_open(&part, span, "cpu", RECORDING_CPU_SUFFIX, 0, file_name[0] ? file_name : NULL,
                   failure))
        return false;
    part_write(&part, file->content.data, file->content.length);
    part.details = file->details;
    file->details = (struct text){0};
    return part_commit(&part, failure);
}

static bool save(struct span *span, struct failure *failure)
{
    /* The timer would outlive an exec, and its signal would kill the new program. */
    if (span->reason == SAVE_EXIT || span->reason == SAVE_EXEC)
        timer_stop();
    const char *recalled = timer_recalled();

    struct cpu_file file;
    struct samples *samples = sampler_pause();
    last_save = sampler_tally();
    samples_mark_saved(samples);
    struct tally spent = since_span_start(&last_save);
    cpu_file_make(&file, samples, &spent, shortest_period ? shortest_period : SECOND / DEFAULT_HZ,
                  recalled);
    sampler_resume();

    bool done = (span->reason == SAVE_EXEC && file.count == 0) || write_part(span, &file, failure);
    cpu_file_free(&file);
    return done;
}

static void reset(bool saved)
{
    struct samples *samples = sampler_pause();
    if (saved) {
        samples_drop_saved(samples);
    } else {
        samples_free(samples);
        last_save = sampler_tally();
    }
    span_start = last_save;
    sampler_resume();
    shortest_period = started ? period : 0;
    /* The name goes to the first phase that is kept. */
    if (saved)
        file_name[0] = '\0';
}

static void status(struct text *json)
{
    if (started)
        json_integer(json, "hz", (int64_t)((SECOND + period / 2) / period));
}

static const char *gave_up(void)
{
    return started ? timer_recalled() : NULL;
}

static void before_fork(void)
{
    sampler_pause();
}

static void after_fork(bool in_child)
{
    if (!in_child) {
        sampler_resume();
        return;
    }
    span_start = last_save = (struct tally){0};
    file_name[0] = '\0';
    mask_after_fork();
    strays_after_fork();
    usage_after_fork();
    sampler_after_fork();
    timer_after_fork();
}

static void after_failed_exec(void)
{
    if (started && !timer_recalled())
        timer_start(sampler_tick, period);
}

static void load(void)
{
    struct failure ignored;
    if (!callgrind_under_valgrind() && walker_probe(&ignored))
        walker_load(&ignored);
}

const struct backend cpu_backend = {
    .name = "cpu",
    .kind = BACKEND_DEFAULT,
    .can_peek = true,
    .options = {"hz", "file"},
    .setting = ENV_CPU_HZ,
    .load = load,
    .probe = probe,
    .start = start,
    .stop = stop,
    .save = save,
    .reset = reset,
    .status = status,
    .gave_up = gave_up,
    .before_fork = before_fork,
    .after_fork = after_fork,
    .before_exec = timer_stop,
    .after_failed_exec = after_failed_exec,
    .control_thread_awake = cpu_tend_control_thread,
    .before_new_thread = cpu_before_new_thread,
    .keep_unblocked = cpu_spare_signal,
    .intercept_sigprof = cpu_sigaction,
};
