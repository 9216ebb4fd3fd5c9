#include "target/run_summary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/intern.h"
#include "model/amount.h"
#include "recording/index.h"
#include "target/keep_names.h"
#include "target/recording_dir.h"
#include "target/target.h"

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

static void show_figures(const struct recording *recording)
{
    struct figure allocs = figure_of(recording, "allocs"), cpu = figure_of(recording, "cpu");
    struct figure instructions = figure_of(recording, "Ir");
    if (allocs.recorded)
        fprintf(stderr, "  heap       %s%s allocations, %s; %s at a process's peak\n",
                allocs.sampled ? "an estimated " : "", amount(allocs.sum, UNIT_COUNT).text,
                amount(figure_of(recording, "bytes").sum, UNIT_BYTES).text,
                amount(figure_of(recording, "peak").highest, UNIT_BYTES).text);
    if (cpu.recorded)
        fprintf(stderr, "  cpu        %s\n", amount(cpu.sum, UNIT_NANOSECONDS).text);
    if (instructions.recorded)
        fprintf(stderr, "  callgrind  %s instructions, with the agent's hooks\n",
                amount(instructions.sum, UNIT_COUNT).text);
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

/* A word that a shell takes as it is. */
static char *quoted(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "+,-./:=@_";
    const char *shown = intern_printable(text);
    if (!shown[strspn(shown, plain)])
        return xstrdup(shown);
    AUTO_FREE char *inside = xcalloc(4 * strlen(shown) + 1, 1);
    char *end = inside;
    for (const char *letter = shown; *letter; letter++)
        end += sprintf(end, *letter == '\'' ? "'\\'%c" : "%c", *letter);
    return xformat("'%s'", inside);
}

static void show_recording(const struct recording *recording, const char *folder)
{
    size_t phases = recording->phases.count, processes = count_processes(recording);
    fprintf(stderr, "profctl: recorded %zu phase%s of %zu process%s; see \"profctl top %s\"\n",
            phases, phases == 1 ? "" : "s", processes, processes == 1 ? "" : "es", folder);
    show_figures(recording);
    show_caveats(recording);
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

    AUTO_FREE char *shown = quoted(folder);
    if (recording->parts.count)
        show_recording(recording, shown);
    else
        fprintf(stderr, "profctl: nothing was recorded in %s%s\n", shown,
                launch->paused ? "; with --paused, profiling waits for \"profctl start\"" : "");
    if (!launch->paused || recording->parts.count)
        check_last_phase(recording, launch, pid, wait_status);
    CLEANUP(agents_free) agent_list left = left_behind(folder);
    if (left.count)
        fprintf(stderr, "profctl: %s (%d) goes on running, and recording there\n",
                left.items[0].name, left.items[0].pid);
    recording_free(recording);
}
