#include "report/subject.h"

#include <stdlib.h>
#include <string.h>

#include "write/out_file.h"

static const char *baseline_path;

const struct flag subject_flags[] = {
    {.name = "baseline",
     .value = "BASE",
     .help = "compare with this recording or file",
     .text = &baseline_path},
    {0},
};

static bool shares_a_metric(const struct subject *subject)
{
    for (size_t i = 0; i < subject->measures.count; i++)
        if (view_find(subject->baseline, subject->measures.items[i].metric->name).metric)
            return true;
    return false;
}

int subject_load(const struct call *call, const char *output, struct subject *subject)
{
    *subject = (struct subject){0};
    if (reading_parse(call, &subject->reading) != STATUS_OK)
        return STATUS_USAGE;
    if (!output)
        return call_error(call, "name the file to write with -o");
    const char *path = call->operands.items[0];
    const char *baseline = baseline_path;
    if (!baseline && (reading_options.base_phases.count || reading_options.base_pids.count))
        baseline = path;
    if (!baseline && reading_options.base_per > 0)
        return call_error(call, "--base-per needs --baseline or --base-phase");
    if (out_file_check(output, path) != 0 || out_file_check(output, baseline) != 0)
        return STATUS_FAILED;

    const struct selection *selection = &subject->reading.selection;
    subject->input = reading_load_inputs(&subject->reading, path, baseline);
    subject->baseline = subject->reading.base;
    if (!subject->input ||
        view_measures(subject->input, &selection->metrics, &subject->measures) != 0)
        return STATUS_FAILED;
    if (!baseline || shares_a_metric(subject))
        return STATUS_OK;
    fail("%s has no metric \"%s\" to compare with; record both with the same profilers", baseline,
         subject->measures.items[0].metric->name);
    return STATUS_FAILED;
}

void subject_free(struct subject *subject)
{
    free(subject->measures.items);
    reading_finish(&subject->reading);
}

const struct recorded_process *subject_process(const struct view *input)
{
    for (size_t i = 0; input->recording && i < input->recording->processes.count; i++)
        if (input->selected_processes[i])
            return &input->recording->processes.items[i];
    return NULL;
}

const char *subject_title(const struct view *input)
{
    const struct recorded_process *process = subject_process(input);
    return process ? process->name : intern(basename(input->path));
}
