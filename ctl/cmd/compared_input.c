#include "cmd/compared_input.h"

#include "write/out_file.h"

const struct flag compared_input_flags[] = {
    FLAG_BASELINE,
    {0},
};

static int check_metrics(const struct reading *reading)
{
    CLEANUP(measure_list_free) struct measure_list measures = {0};
    if (view_measures(reading->view, &reading->selection.metrics, &measures) != 0)
        return -1;
    for (size_t i = 0; i < measures.count; i++)
        if (!reading->base || view_find(reading->base, measures.items[i].metric->name).metric)
            return 0;
    return fail("%s has no metric \"%s\" to compare with; record both with the same profilers",
                reading->base->path, measures.items[0].metric->name);
}

int compared_input_load(const struct call *call, struct reading *reading, const char *output)
{
    const char *path = call->operands.items[0];
    const char *baseline = reading_baseline_path(path);
    if (!baseline && reading_options.base_per > 0)
        return call_error(call, "--base-per needs --baseline or --base-phase");
    if (output && (out_file_check(output, path) != 0 || out_file_check(output, baseline) != 0))
        return STATUS_FAILED;
    /* As in `diff`: a cause names its source line. */
    if (baseline)
        reading->selection.positions = reading->baseline.positions = true;
    reading->only_phase_views = true;
    return reading_load_inputs(reading, path, baseline) && check_metrics(reading) == 0
               ? STATUS_OK
               : STATUS_FAILED;
}
