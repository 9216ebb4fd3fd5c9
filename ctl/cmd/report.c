#include "cmd/compared_input.h"
#include "cmd/typed_flags.h"
#include "report/html.h"
#include "report/report_data.h"

static struct {
    const char *output, *source_folder;
    bool sources;
} options;

static const struct flag report_flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "the HTML file to write, or -",
     .text = &options.output},
    {.name = "sources",
     .help = "include the source lines that have a cost, with a few around them",
     .given = &options.sources},
    {.name = "source-dir",
     .value = "DIR",
     .help = "the same, and look for source files under DIR first",
     .given = &options.sources,
     .text = &options.source_folder},
    {0},
};

static int run_report(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    reading.selection.hides_idle = reading.baseline.hides_idle = true;
    if (!options.output)
        return call_error(call, "name the file to write with -o");
    reading.selection.positions = options.sources;
    int status = compared_input_load(call, &reading, options.output);
    if (status != STATUS_OK)
        return status;
    struct report report = {reading.view,
                            reading.base,
                            .has_fixed_baseline = reading_options.base_phases.count > 0,
                            .flags = typed_flags(NULL),
                            .has_sources = options.sources,
                            .source_folder = options.source_folder};
    json_auto_t *data = report_data(&report);
    return data && html_write(options.output, "page/main.js", data) == 0 ? STATUS_OK
                                                                         : STATUS_FAILED;
}

COMMAND(report) = {
    .name = "report",
    .group = GROUP_SHOW,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Write one HTML page with a summary, the timeline and flame graphs",
    .details = "The page needs no network and no other file. With --baseline or --base-phase it\n"
               "also shows what changed, and why. --metric picks the metric that it opens with,\n"
               "and leaves the other profilers out.",
    .examples = "profctl report rec -o report.html\n"
                "profctl report rec --sources -o report.html\n"
                "profctl report rec --baseline last-week -o report.html\n"
                "profctl report rec --base-phase cold --phase warm -o report.html",
    .flags = {report_flags, compared_input_flags, baseline_flags, scope_flags, reading_flags},
    .run = run_report,
};
