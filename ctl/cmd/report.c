#include "cmd/compared_input.h"
#include "report/html.h"
#include "report/report_data.h"
#include "write/out_file.h"

static const char *path;

static const struct flag report_flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "the HTML file to write, or -",
     .text = &path},
    {0},
};

static int run_report(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    if (!path)
        return call_error(call, "name the file to write with -o");
    int status = compared_input_load(call, &reading, path);
    if (status != STATUS_OK)
        return status;
    json_auto_t *data = report_data(&(struct report){reading.view, reading.base});
    FILE *stream = data ? out_file_open(path) : NULL;
    if (!stream)
        return STATUS_FAILED;
    html_write(stream, data);
    return out_file_close(stream, path) == 0 ? STATUS_OK : STATUS_FAILED;
}

COMMAND(report) = {
    .name = "report",
    .group = GROUP_SHOW,
    .operands = "INPUT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write one HTML page with a summary, the timeline and flame graphs",
    .details = "The page needs no network and no other file. With --baseline or --base-phase it\n"
               "also shows what changed, and why. --metric picks the metric that it opens with,\n"
               "and leaves the other profilers out.",
    .examples = "profctl report rec -o report.html\n"
                "profctl report rec --baseline last-week -o report.html\n"
                "profctl report rec --base-phase cold --phase warm -o report.html",
    .flags = {report_flags, compared_input_flags, baseline_flags, scope_flags, reading_flags},
    .run = run_report,
};
