#include <string.h>

#include "analyze/unfold.h"
#include "cmd/input_flags.h"
#include "timeline/trace.h"
#include "write/export.h"
#include "write/out_file.h"

enum target { TO_PPROF, TO_CALLGRIND, TO_FOLDED, TO_SPEEDSCOPE, TO_TRACE };
#define TARGET_CHOICES "pprof|callgrind|folded|speedscope|trace"

static struct {
    enum target target;
    bool has_target;
    const char *destination;
} options;

static const struct flag export_flags[] = {
    {.name = "to",
     .value = "FORMAT",
     .choices = TARGET_CHOICES,
     .help = "the format",
     .choice = &options.target,
     .given = &options.has_target},
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "where to write; - is standard output",
     .text = &options.destination},
    {0},
};

static int export_trace(const char *path, const struct selection *selection,
                        const char *destination)
{
    CLEANUP(input_cleanup) struct input *input = input_open(path, selection);
    CLEANUP(timelines_free) struct timelines timelines = {0};
    if (!input || timelines_require(input, &timelines) < 0)
        return -1;
    FILE *stream = out_file_open(destination);
    if (!stream)
        return -1;
    trace_write(stream, input, &timelines);
    return out_file_close(stream, destination);
}

/* A file holds one profiler's data, so the choice is said, and so is what the file cannot say. */
static void describe(const struct input *input, struct measure measure)
{
    if (input->profiles.count > 1)
        warning("%s has several profiles; this is that of %s, and --metric picks another",
                input->path, measure.metric->name);
    struct sentences notes = {0};
    quality_describe(measure, &notes);
    output_sentences(&(struct output){stderr, FORMAT_TEXT, .rows = 0}, "notes", &notes);
}

static int export_profile(const char *path, const struct selection *selection, enum target target,
                          const char *destination)
{
    CLEANUP(input_cleanup) struct input *input = input_load(path, selection);
    CLEANUP(measure_list_free) struct measure_list measures = {0};
    if (!input || input_measures(input, &selection->metrics, &measures) < 0)
        return -1;
    struct measure measure = measures.items[0];
    for (size_t i = 0; i < input->profiles.count && target != TO_CALLGRIND; i++)
        if (input->profiles.items[i] == measure.profile)
            profile_unfold(input->profiles.items[i], measure.metric);
    FILE *stream = out_file_open(destination);
    if (!stream)
        return -1;
    if (target == TO_PPROF)
        write_pprof(stream, measure);
    else if (target == TO_CALLGRIND)
        write_callgrind(stream, measure);
    else if (target == TO_FOLDED)
        write_folded(stream, measure);
    else
        write_speedscope(stream, measure, path);
    if (out_file_close(stream, destination) < 0)
        return -1;
    describe(input, measure);
    return 0;
}

static int run_export(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    const char *path = call->operands.items[0], *destination = options.destination;
    if (!options.has_target || !destination)
        return call_error(call, "expected --to FORMAT and -o FILE");
    if (reading.selection.metrics.count > 1)
        return call_error(call, "--metric takes one metric here");
    if (out_file_check(destination, path) < 0)
        return STATUS_FAILED;
    reading.selection.positions = true;
    enum target target = options.target;
    int result = target == TO_TRACE ? export_trace(path, &reading.selection, destination)
                                    : export_profile(path, &reading.selection, target, destination);
    return result == 0 ? STATUS_OK : STATUS_FAILED;
}

COMMAND(export) = {
    .name = "export",
    .group = GROUP_SHOW,
    .operands = "INPUT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a profile for another viewer",
    .details = "pprof and callgrind files hold all the metrics of one profiler, folded and "
               "speedscope files\n"
               "one metric. A trace is the timeline, for Perfetto. Names are resolved, so no "
               "binary is needed.",
    .examples = "profctl export rec --metric allocs --to pprof -o heap.pb.gz\n"
                "profctl export rec --phase load --metric cpu --to speedscope -o load.json",
    .flags = {export_flags, scope_flags, reading_flags},
    .run = run_export,
};
