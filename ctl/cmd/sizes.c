
#include <string.h>

#include "analyze/sizes.h"
#include "cmd/input_flags.h"
#include "model/amount.h"
#include "model/names.h"

enum { NAMES_IN_A_CELL = 3, MINOR_PERCENT = 5, WIDTH_OF_FIGURES = 60 };

/* People get the further functions only if they matter, and fit the line uncut. */
static const char *describe_functions(const struct output *output,
                                      const struct size_class *size_class)
{
    const char *text = "";
    for (size_t i = 0; i < size_class->function_count && i < NAMES_IN_A_CELL; i++) {
        const struct function_cost *cost = &size_class->functions[i];
        double percent = 100 * cost->self / size_class->cost;
        const char *longer =
            intern_format("%s%s%s %.0f%%", text, i ? ", " : "",
                          name_collapse(name_stem(cost->function->name), "<>", 0), percent);
        bool is_too_long = output->format == FORMAT_TEXT &&
                           WIDTH_OF_FIGURES + strlen(longer) > terminal_width(output->stream);
        if (i > 0 && output_is_for_people(output) && (percent < MINOR_PERCENT || is_too_long))
            break;
        text = longer;
    }
    return text;
}

static json_t *list_functions(const struct size_class *size_class)
{
    json_t *list = json_array();
    for (size_t i = 0; i < size_class->function_count; i++)
        json_array_append_new(list, json_pack("{s:s, s:o}", "name",
                                              size_class->functions[i].function->name, "self",
                                              json_figure(size_class->functions[i].self)));
    return list;
}

static void show(struct output *output, struct measure measure, const struct size_classes *classes)
{
    const struct metric *metric = measure.metric;
    bool has_column = metric == profile_find_heap_metric(measure.profile, "allocs") ||
                      metric == profile_find_heap_metric(measure.profile, "bytes") ||
                      metric == profile_find_metric(measure.profile, "temporary");
    struct table table = {.key = "rows", .title = measure_title(measure)};
    table_column(&table, "name", "size", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "size", NULL, COLUMN_AMOUNT, UNIT_BYTES);
    table_column(&table, "self_percent", "share", COLUMN_SHARE, UNIT_COUNT);
    table_column(&table, "self", has_column ? NULL : metric->name, COLUMN_AMOUNT, metric->unit);
    table_column(&table, "allocs", "allocs", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, "bytes", "bytes", COLUMN_AMOUNT, UNIT_BYTES);
    table_column(&table, "temporary", "temporary", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, "functions", "mostly from", COLUMN_NAME, UNIT_COUNT);
    double whole = measure_total(measure, EVERY_PHASE);
    size_t shown = output_limit(output, &table, classes->count);
    for (size_t i = 0; i < shown; i++) {
        const struct size_class *size_class = &classes->items[i];
        table_text(&table, amount_size_class(size_class->bound).text);
        table_number(&table, (double)size_class->bound);
        table_share(&table, size_class->cost, whole);
        table_number(&table, size_class->cost);
        table_number(&table, size_class->allocs);
        table_number(&table, size_class->bytes);
        table_number(&table, size_class->temporary);
        table_text(&table, describe_functions(output, size_class));
    }
    output_section(output, measure);
    output_table(output, &table);
    for (size_t i = 0; i < shown; i++)
        output_set_in_row(output, "rows", i, "functions", list_functions(&classes->items[i]));
    output_quality(output, measure);
}

static int run_sizes(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    if (reading.selection.metrics.count == 0)
        VECTOR_PUSH(reading.selection.metrics, "allocs");
    if (!reading_options.has_rows)
        reading.output.rows = SIZE_MAX;
    struct view *view = reading_load_measures(&reading, call->operands.items[0]);
    if (!view)
        return STATUS_FAILED;
    for (size_t i = 0; i < reading.measures.count; i++) {
        AUTO_FREE_ITEMS struct size_classes classes = size_classes_find(reading.measures.items[i]);
        if (classes.count == 0 && measure_total(reading.measures.items[i], EVERY_PHASE) != 0) {
            fail("%s: %s is not recorded by allocation size", view->path,
                 reading.measures.items[i].metric->name);
            return STATUS_FAILED;
        }
        show(&reading.output, reading.measures.items[i], &classes);
    }
    return STATUS_OK;
}

COMMAND(sizes) = {
    .name = "sizes",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show which sizes are allocated, and by which functions",
    .details =
        "Size classes double from 8 bytes up. The shares are of --metric, by default of allocs.",
    .examples = "profctl sizes rec --phase load\n"
                "profctl sizes rec --metric live --focus Cache::",
    .flags = {scope_flags, reading_flags, table_flags},
    .run = run_sizes,
};
