#include <stdlib.h>

#include "analyze/diff.h"
#include "analyze/headline.h"
#include "cmd/compared_input.h"
#include "report/svg.h"
#include "write/out_file.h"

static struct {
    const char *output, *title;
    double width;
} options = {.width = 1200};

static const struct range width_range = {units_parse_whole, 200, 20000,
                                         "a number from 200 to 20000"};

static const struct flag flame_flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "the SVG file to write, or -",
     .text = &options.output},
    {.name = "title",
     .value = "TEXT",
     .help = "the heading (default: the program and the metric)",
     .text = &options.title},
    {.name = "width",
     .value = "PIXELS",
     .help = "the picture's width (default: 1200)",
     .number = &options.width,
     .range = &width_range},
    {0},
};

static const char *default_title(const struct reading *reading, struct measure measure)
{
    return intern_format("%s · %s%s%s", headline_title(reading->view), measure_title(measure),
                         profile_is_graph(measure.profile) ? " · approximate stacks" : "",
                         reading->base ? " · orange rose, blue fell" : "");
}

/* Gives the flame its stacks, title and notes. */
static int prepare(struct reading *reading, struct flame *flame)
{
    CLEANUP(measure_list_free) struct measure_list measures = {0};
    if (view_measures(reading->view, &reading->selection.metrics, &measures) != 0)
        return -1;
    struct measure after = measures.items[0];
    const char *metric = after.metric->name;
    flame->title = options.title ? intern(options.title) : default_title(reading, after);
    if (after.metric->kind == METRIC_CALLS)
        return fail("callers don't inherit \"%s\", so it has no flame graph; see \"profctl top\"",
                    metric);
    if (reading->base) {
        struct measure before = view_find(reading->base, metric);
        if (!before.metric)
            return view_lacks(reading->base, metric);
        CLEANUP(diff_free) struct diff diff = {0};
        if (diff_compute(before, after, ORDER_BY_SELF, &diff) != 0)
            return -1;
        for (size_t i = 0; i < diff.warnings.count; i++)
            sentences_add(&flame->notes, "%s", diff.warnings.items[i]);
        view_unfold(reading->base, before);
        flame->measures[SIDE_BASELINE] = view_find(reading->base, metric);
    }
    view_unfold(reading->view, after);
    flame->measures[SIDE_NEW] = view_find(reading->view, metric);
    quality_describe(flame->measures[SIDE_NEW], &flame->notes);
    if (measure_total(flame->measures[SIDE_NEW], EVERY_PHASE) == 0)
        sentences_add(&flame->notes, "There is no %s here.", metric);
    return 0;
}

static int draw(const char *path, const struct flame *flame)
{
    FILE *stream = out_file_open(path);
    if (!stream)
        return -1;
    svg_write(stream, flame);
    return out_file_close(stream, path);
}

static int run_flame(const struct call *call)
{
    struct flame flame = {.width = (int)options.width};
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    if (!options.output)
        return call_error(call, "name the file to write with -o");
    if (reading.selection.metrics.count > 1)
        return call_error(call, "a flame graph shows one metric");
    int status = compared_input_load(call, &reading, options.output);
    if (status != STATUS_OK)
        return status;
    bool drawn = prepare(&reading, &flame) == 0 && draw(options.output, &flame) == 0;
    free(flame.notes.items);
    return drawn ? STATUS_OK : STATUS_FAILED;
}

COMMAND(flame) = {
    .name = "flame",
    .group = GROUP_SHOW,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Write a flame graph as a standalone SVG file",
    .details =
        "In a browser, a click zooms in, Escape zooms out and \"/\" searches. With a baseline,\n"
        "orange stacks cost more than they did and blue ones less.",
    .examples = "profctl flame rec -o cpu.svg\n"
                "profctl flame rec --metric allocs --baseline last-week -o allocs.svg\n"
                "perf script | profctl flame - -o perf.svg",
    .flags = {flame_flags, compared_input_flags, baseline_flags, scope_flags, reading_flags},
    .run = run_flame,
};
