#include "write/export.h"
#include "cmd/input_flags.h"
#include "write/out_file.h"

static struct {
    unsigned target;
    bool has_target;
    const char *destination;
} options;

static const struct flag export_flags[] = {
    {.name = "to",
     .value = "FORMAT",
     .choices = export_format_choices,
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

/* A file holds one profiler's data, so the choice is said, and so is what the file cannot say. */
static void describe(const struct view *view, struct measure measure)
{
    if (view->profiles.count > 1)
        warning("%s has several profiles; this is that of %s, and --metric picks another",
                view->path, measure.metric->name);
    struct sentences notes = {0};
    quality_describe(measure, &notes);
    output_sentences(&(struct output){stderr, FORMAT_TEXT, .rows = 0}, "notes", &notes);
}

static int export(struct view *view, const struct export_format *format, const char *destination)
{
    CLEANUP(timelines_free) struct timelines timelines = {0};
    CLEANUP(measure_list_free) struct measure_list measures = {0};
    if (format->takes == EXPORT_TIMELINES
            ? timelines_require(view, &timelines)
            : view_measures(view, &view->selection.metrics, &measures))
        return -1;
    struct export_content content = {view, .timelines = &timelines};
    if (measures.count > 0)
        content.measure = measures.items[0];
    if (format->takes == EXPORT_STACKS)
        view_unfold(view, content.measure);
    FILE *stream = out_file_open(destination);
    if (!stream)
        return -1;
    format->write(stream, &content);
    if (out_file_close(stream, destination) < 0)
        return -1;
    if (measures.count > 0)
        describe(view, content.measure);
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
    const struct export_format *format = &export_formats[options.target];
    reading.selection.no_profiles = format->takes == EXPORT_TIMELINES;
    struct view *view = reading_load(&reading, path);
    return view && export(view, format, destination) == 0 ? STATUS_OK : STATUS_FAILED;
}

COMMAND(export) = {
    .name = "export",
    .group = GROUP_SHOW,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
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
