#include "target/run_summary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/quote.h"
#include "base/untrusted.h"
#include "model/amount.h"
#include "protocol.h"
#include "recording/amend.h"
#include "recording/retention.h"
#include "recording/saved_symbols.h"
#include "target/recording_dir.h"
#include "target/target.h"
#include "write/summary.h"

enum { FINDINGS_SHOWN = 3, GAPS_SHOWN = 3, QUICK_SIZE = 4 << 20, BYTES_PER_OPEN = 4096 };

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
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        AUTO_FREE char *pid = xformat("%d", recording->processes.items[span->process].pid);
        if (span->phase != NONE)
            json_object_set(pids, pid, json_true());
    }
    return json_object_size(pids);
}

static bool is_cut_short(const struct recording *recording, pid_t pid)
{
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct recorded_process *process = &recording->processes.items[i];
        if (process->pid == pid && process->cut_short != NONE && !process->has_successor)
            return true;
    }
    return false;
}

static json_t *wait_line(pid_t pid, int wait_status, const struct timespec *time)
{
    json_t *line = json_pack("{ss si sI}", "type", "wait", "pid", pid, "time",
                             (json_int_t)time->tv_sec * 1000000000 + time->tv_nsec);
    if (WIFSIGNALED(wait_status))
        json_object_set_new(line, "signal",
                            json_string(sigabbrev_np(WTERMSIG(wait_status)) ?: "RT"));
    else
        json_object_set_new(line, "status", json_integer(WEXITSTATUS(wait_status)));
    return line;
}

/* Only the wait status tells how a program ended that had no time to say so. */
static struct recording *open_with_wait_status(const char *folder, pid_t pid, int wait_status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct recording *recording = recording_open(folder);
    if (!recording || !is_cut_short(recording, pid))
        return recording;
    json_auto_t *line = wait_line(pid, wait_status, &now);
    recording_append(recording, &recording->indexes.items[0], line);
    checkpoints_promote(recording);
    recording_free(recording);
    return recording_open(folder);
}

static void show_gaps(const struct recording *recording)
{
    for (size_t i = 0; i < recording->gaps.count && i < GAPS_SHOWN; i++)
        fprintf(stderr, "  incomplete %s\n", recording->gaps.items[i].sentence);
    if (recording->gaps.count > GAPS_SHOWN)
        fprintf(stderr, "  incomplete in %zu more ways; see \"profctl phases --json\"\n",
                recording->gaps.count - GAPS_SHOWN);
}

/* Behind a script or a wrapper, no single process has to have the functions. */
static void show_unpatched(const struct recording *recording)
{
    bool has_work = false;
    for (size_t i = 0; i < recording->phases.count; i++)
        has_work |= recording->phases.items[i].work > 0;
    if (getenv(ENV_POOL) && !figure_of(recording, "pool-allocs").recorded)
        fprintf(stderr, "  note       No process had the pool %s in a form that can be patched.\n",
                intern_printable(getenv(ENV_POOL)));
    if (getenv(ENV_WORK_FN) && !has_work)
        fprintf(stderr, "  note       No call of %s was counted.\n",
                intern_printable(getenv(ENV_WORK_FN)));
}

static void show_recording(const struct recording *recording, const char *folder)
{
    fprintf(stderr, "profctl: recorded %s; see \"profctl summary %s\" or \"profctl top %s\"\n",
            summary_extent(recording->phases.count, count_processes(recording)), folder, folder);
    show_figures(recording);
    show_gaps(recording);
    show_caveats(recording);
    show_unpatched(recording);
    show_findings(recording);
}

/* That is how a sandbox, such as Chromium's, refuses the agent's thread and descriptors. */
static bool has_crashed_descendant(const struct recording *recording, pid_t pid)
{
    for (size_t i = 0; i < recording->gaps.count; i++) {
        const struct recorded_gap *gap = &recording->gaps.items[i];
        if (strcmp(gap->kind, "crashed") == 0 &&
            recording->processes.items[gap->process].pid != pid)
            return true;
    }
    return false;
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
    struct recording *recording = open_with_wait_status(folder, pid, wait_status);
    if (!recording)
        return;
    if (launch->keep)
        retention_prune(folder, true);
    recording_dir_tidy(folder);
    act_as_owner_of(folder);
    symbols_save_opened(recording);
    act_as_self();

    const char *shown = shell_quote(folder);
    bool only_some = getenv(ENV_ONLY_PROGRAMS);
    if (recording->parts.count)
        show_recording(recording, shown);
    else
        fprintf(stderr, "profctl: nothing was recorded in %s%s\n", shown,
                launch->paused ? "; with --paused, profiling waits for \"profctl start\""
                : only_some    ? "; no program matched --only-programs"
                               : "");
    if (!recording->parts.count)
        show_gaps(recording);
    if (wait_status != 0 && !only_some && has_crashed_descendant(recording, pid))
        fputs("profctl: if the program works without profctl, its sandbox may refuse the agent; "
              "turn that off, or leave its processes out with --only-programs\n",
              stderr);
    CLEANUP(agents_free) agent_list left = left_behind(folder);
    if (left.count)
        fprintf(stderr, "profctl: %s (%d) goes on running, and recording there\n",
                left.items[0].name, left.items[0].pid);
    recording_free(recording);
}
