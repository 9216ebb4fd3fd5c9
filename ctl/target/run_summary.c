#include "target/run_summary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/quote.h"
#include "model/amount.h"
#include "protocol.h"
#include "recording/index.h"
#include "target/keep_names.h"
#include "target/recording_dir.h"
#include "target/target.h"
#include "write/summary.h"

enum { FINDINGS_SHOWN = 3, QUICK_SIZE = 4 << 20, BYTES_PER_OPEN = 4096 };

/* One metric over a profiler's parts. */
struct figure {
    double sum, highest;
    bool recorded, sampled;
};

static struct figure figure_of(const struct recording *recording, const char *metric)
{
    struct figure figure = {0};
    for (size_t i = 0; i < recording->parts.count; i++) {
        json_t *details = recording->parts.items[i].details;
        json_t *total = json_object_get(json_object_get(details, "totals"), metric);
        const char *mode = json_string_value(json_object_get(details, "mode"));
        if (!total)
            continue;
        figure.recorded = true;
        figure.sampled |= mode && strcmp(mode, "sampled") == 0;
        figure.sum += json_number_value(total);
        if (json_number_value(total) > figure.highest)
            figure.highest = json_number_value(total);
    }
    return figure;
}

static double sum_of(const struct recording *recording, const char *metric)
{
    struct figure figure = figure_of(recording, metric);
    return figure.recorded ? figure.sum : NAN;
}

static void show_figures(const struct recording *recording)
{
    struct summary_totals totals = {sum_of(recording, "allocs"),
                                    sum_of(recording, "bytes"),
                                    figure_of(recording, "peak").highest,
                                    sum_of(recording, "cpu"),
                                    sum_of(recording, "Ir"),
                                    .heap_is_sampled = figure_of(recording, "allocs").sampled,
                                    .instructions_have_hooks = true};
    summary_print_totals(stderr, FORMAT_TEXT, &totals);
}

static bool is_quick_to_read(const struct recording *recording)
{
    off_t size = 0;
    struct stat status;
    for (size_t i = 0; i < recording->parts.count && size <= QUICK_SIZE; i++)
        size += BYTES_PER_OPEN +
                (stat(recording->parts.items[i].path, &status) == 0 ? status.st_size : 0);
    return size <= QUICK_SIZE;
}

/* These take a full read, which a script should not have to wait for. */
static void show_findings(const struct recording *recording)
{
    if (!isatty(STDERR_FILENO) || !is_quick_to_read(recording))
        return;
    CLEANUP(view_cleanup) struct view *view = view_load(recording->folder, &(struct selection){0});
    CLEANUP(timelines_free) struct timelines timelines = {0};
    if (!view || timelines_read(view, &timelines) != 0)
        return;
    CLEANUP(usages_free) struct usages usages;
    usages_compute(view, &timelines, &usages);
    struct findings findings = findings_find(view, NULL, &timelines, &usages);
    progress_clear();
    for (size_t i = 0; i < findings.count && i < FINDINGS_SHOWN; i++) {
        fputs(i ? "" : "\n", stderr);
        summary_print_finding(stderr, FORMAT_TEXT, &findings.items[i],
                              finding_command(&findings.items[i], view, NULL, ""));
    }
    free(findings.items);
}

/* Each note once, and what was dropped, added up. */
static void show_caveats(const struct recording *recording)
{
    json_auto_t *notes = json_object(), *dropped = json_object();
    const char *text;
    size_t index;
    json_t *value;
    for (size_t i = 0; i < recording->parts.count; i++) {
        json_t *details = recording->parts.items[i].details;
        json_array_foreach (json_object_get(details, "notes"), index, value) {
            json_object_set(notes, json_string_value(value), json_true());
        }
        json_object_foreach (json_object_get(details, "dropped"), text, value) {
            double before = json_number_value(json_object_get(dropped, text));
            json_object_set_new(dropped, text, json_real(before + json_number_value(value)));
        }
    }
    json_object_foreach (notes, text, value) {
        const char *shown = intern_printable(text);
        fprintf(stderr, "  note       %s\n", shown);
    }
    json_object_foreach (dropped, text, value) {
        const char *shown = intern_printable(text);
        if (json_number_value(value) > 0)
            fprintf(stderr, "  dropped    %s: %s\n", shown,
                    amount(json_number_value(value), UNIT_COUNT).text);
    }
}

static size_t count_processes(const struct recording *recording)
{
    json_auto_t *pids = json_object();
    for (size_t i = 0; i < recording->processes.count; i++) {
        AUTO_FREE char *pid = xformat("%d", recording->processes.items[i].pid);
        json_object_set(pids, pid, json_true());
    }
    return json_object_size(pids);
}

static bool saved_at_exit(const struct recording *recording, pid_t pid)
{
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        const char *reason = json_string_value(json_object_get(span->details, "reason"));
        if (recording->processes.items[span->process].pid == pid && reason &&
            strcmp(reason, "exit") == 0)
            return true;
    }
    return false;
}

static void check_last_phase(const struct recording *recording, const struct launch *launch,
                             pid_t pid, int wait_status)
{
    if (saved_at_exit(recording, pid))
        return;
    if (WIFSIGNALED(wait_status))
        warning("the program's last phase is lost, since it ended by a signal (%s); --dump-every "
                "saves what leads up to that",
                strsignal(WTERMSIG(wait_status)));
    else if (!recording->parts.count && !launch->callgrind)
        warning("a program that leaves by a raw system call, as Go's do, gets no last phase; use "
                "--dump-every, or \"profctl dump\"");
}

static void show_recording(const struct recording *recording, const char *folder)
{
    fprintf(stderr, "profctl: recorded %s; see \"profctl summary %s\" or \"profctl top %s\"\n",
            summary_extent(recording->phases.count, count_processes(recording)), folder, folder);
    show_figures(recording);
    show_caveats(recording);
    show_findings(recording);
}

/* Processes that outlive the program, such as a daemon. They only get a hint, so the timeout is
 * short. */
static agent_list left_behind(const char *folder)
{
    AUTO_FREE char *path = realpath(folder, NULL);
    CLEANUP(agents_free) agent_list all = agents_find_nearby();
    return path ? agents_recording_to(&all, path, 0.05) : (agent_list){0};
}

void run_summary_print(const struct launch *launch, pid_t pid, const char *folder, int wait_status)
{
    recording_dir_tidy(folder);
    keep_symbols(folder);
    struct recording *recording = recording_open(folder);
    if (!recording)
        return;

    const char *shown = shell_quote(folder);
    bool only_some = getenv(ENV_ONLY_PROGRAMS);
    if (recording->parts.count)
        show_recording(recording, shown);
    else
        fprintf(stderr, "profctl: nothing was recorded in %s%s\n", shown,
                launch->paused ? "; with --paused, profiling waits for \"profctl start\""
                : only_some    ? "; no program matched --only-programs"
                               : "");
    if (!only_some && (!launch->paused || recording->parts.count))
        check_last_phase(recording, launch, pid, wait_status);
    CLEANUP(agents_free) agent_list left = left_behind(folder);
    if (left.count)
        fprintf(stderr, "profctl: %s (%d) goes on running, and recording there\n",
                left.items[0].name, left.items[0].pid);
    recording_free(recording);
}
