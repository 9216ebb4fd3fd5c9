#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/input_flags.h"
#include "cmd/typed_flags.h"
#include "model/amount.h"
#include "report/html.h"
#include "report/trend_data.h"
#include "write/out_file.h"

enum { SPARKLINE_WIDTH = 40, SPARKLINE_HEIGHTS = 8 };

static struct {
    const char *page;
    double least_percent;
} options;

static bool parse_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return end > text && (!end[0] || strcmp(end, "%") == 0);
}

static const struct range percent_range = {parse_percent, 0.5, 1000,
                                           "a percentage of 0.5 or more, such as 5%"};

static const struct flag trend_flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "write an HTML page instead of the tables",
     .text = &options.page},
    {.name = "min-step",
     .value = "PERCENT",
     .help = "the smallest step to report (default: 2%; 10% for times)",
     .number = &options.least_percent,
     .range = &percent_range},
    {0},
};

/* A character for each of the last runs. The scale spans at least a tenth of the highest value
 * and a few samples, so that a little noise stays flat. */
static const char *sparkline(const struct series *series, size_t count)
{
    const double *values = series->totals;
    static const char *const bars[SPARKLINE_HEIGHTS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t first = count > SPARKLINE_WIDTH ? count - SPARKLINE_WIDTH : 0;
    double lowest = NAN, highest = NAN;
    for (size_t i = first; i < count; i++) {
        lowest = fmin(lowest, values[i]);
        highest = fmax(highest, values[i]);
    }
    double span = fmax(highest - lowest, fmax(fabs(highest) / 10, 8 * series->sample_weight));
    char text[SPARKLINE_WIDTH * sizeof("█")], *end = text;
    for (size_t i = first; i < count; i++) {
        double height = span > 0 ? (SPARKLINE_HEIGHTS - 1) * (values[i] - lowest) / span : 0;
        end = stpcpy(end, isnan(values[i]) ? "·" : bars[lround(height)]);
    }
    return intern_span(text, end - text);
}

static void show_findings(struct output *output, const struct history *history,
                          const struct trend_findings *findings)
{
    struct sentences lines = {0};
    for (size_t i = 0; i < findings->count; i++) {
        const struct trend_finding *finding = &findings->items[i];
        const struct series *series = finding->series;
        const char *also = "";
        for (size_t k = 0; k < finding->also.count; k++)
            also = intern_format("%s%s%s%s", also, k ? ", " : " Also in ", finding->also.items[k],
                                 k + 1 == finding->also.count ? "." : "");
        sentences_add(&lines, "%s: %s %s%s, from %s to %s, in %s%s%s.%s",
                      history->runs.items[finding->run].name, series->metric,
                      amount_percent_change(finding->before, finding->after).text,
                      series->phase ? intern_format(" in phase \"%s\"", series->phase) : "",
                      amount(finding->before, series->unit).text,
                      amount(finding->after, series->unit).text,
                      finding->function ? finding->function : "many places",
                      finding->cause[0] ? ": " : "", finding->cause, also);
    }
    if (findings->count == 0)
        sentences_add(&lines, "No cost stepped.");
    output_sentences(output, "findings", &lines);
}

static void show_series(struct output *output, const struct history *history)
{
    size_t count = history->runs.count;
    const char *flags = typed_flags(NULL);
    struct table table = {.title = intern_format("%zu run%s, from %s to %s%s%s", count,
                                                 count == 1 ? "" : "s", history->runs.items[0].name,
                                                 history->runs.items[count - 1].name,
                                                 flags[0] ? ", with" : "", flags)};
    table_column(&table, NULL, "metric", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, NULL, "phase", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, NULL, "first", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, NULL, "last", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, NULL, "change", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, NULL,
                 count > SPARKLINE_WIDTH ? intern_format("last %d runs", SPARKLINE_WIDTH)
                                         : "by run",
                 COLUMN_CODE, UNIT_COUNT);
    for (size_t i = 0, shown = output_limit(output, &table, history->series.count); i < shown;
         i++) {
        const struct series *series = &history->series.items[i];
        const double *first = series->totals, *last = series->totals + count - 1;
        while (isnan(*first))
            first++;
        while (isnan(*last))
            last--;
        table_text(&table, series->metric);
        table_text(&table, series->phase ? series->phase : "(all)");
        table_text(&table, amount(*first, series->unit).text);
        table_text(&table, amount(*last, series->unit).text);
        table_text(&table, first == last ? "" : amount_percent_change(*first, *last).text);
        table_text(&table, sparkline(series, count));
    }
    output_table(output, &table);
}

static void show_values(struct output *output, const struct history *history)
{
    struct table table = {0};
    table_column(&table, "run", NULL, COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "metric", NULL, COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "phase", NULL, COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "value", NULL, COLUMN_AMOUNT, UNIT_COUNT);
    for (size_t run = 0; run < history->runs.count; run++) {
        for (size_t i = 0; i < history->series.count; i++) {
            const struct series *series = &history->series.items[i];
            table_text(&table, history->runs.items[run].name);
            table_text(&table, series->metric);
            table_text(&table, series->phase ? series->phase : "");
            table_number(&table, series->totals[run]);
        }
    }
    output_table(output, &table);
}

static int write_page(const struct history *history, const struct trend_findings *findings)
{
    json_auto_t *data = trend_data(history, findings);
    json_object_set_new(data, "flags", json_string(intern_printable(typed_flags(NULL))));
    return html_write(options.page, "page/trend.js", data) == 0 ? STATUS_OK : STATUS_FAILED;
}

static int run_trend(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    for (size_t i = 0; i < call->operands.count; i++) {
        if (strcmp(call->operands.items[i], "-") == 0)
            return call_error(call, "a run may be read twice, so it cannot be standard input");
        if (options.page && out_file_check(options.page, call->operands.items[i]) != 0)
            return STATUS_FAILED;
    }
    reading.selection.without_ids = true;
    CLEANUP(history_free) struct history history;
    CLEANUP(trend_findings_free) struct trend_findings findings = {0};
    if (history_load(&history, call->operands.items, call->operands.count, &reading.selection) ||
        trend_findings_find(&history, options.least_percent / 100, &findings))
        return STATUS_FAILED;
    if (options.page)
        return write_page(&history, &findings);
    struct output *output = &reading.output;
    if (output->format == FORMAT_JSON) {
        output->document = trend_data(&history, &findings);
        return STATUS_OK;
    }
    if (!reading_options.has_rows)
        output->rows = SIZE_MAX;
    show_findings(output, &history, &findings);
    (output->format == FORMAT_CSV ? show_values : show_series)(output, &history);
    output_sentences(output, "notes", &history.notes);
    return STATUS_OK;
}

COMMAND(trend) = {
    .name = "trend",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Follow costs over many runs, and find the run where one stepped",
    .details =
        "Give the runs oldest first. They are named by the tags of \"profctl run --tag\", or\n"
        "by their paths. Each step comes with the function behind it, and the cause where\n"
        "the data shows one. A step in time or in sampled data needs 3 runs on either side.",
    .examples = "profctl trend history/*\n"
                "profctl trend history/* --metric allocs --phase load --format markdown\n"
                "profctl trend history/* -o trend.html",
    .flags = {trend_flags, scope_flags, reading_flags, table_flags},
    .run = run_trend,
};
