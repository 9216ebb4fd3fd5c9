
#include "analyze/functions.h"
#include "analyze/neighbours.h"
#include "cmd/input_flags.h"

static void show_matches(struct output *output, struct measure measure, const bool *members)
{
    struct table table = {.key = "rows", .title = measure_title(measure)};
    table_column(&table, "name", NULL, COLUMN_NAME, UNIT_COUNT);
    table_column(&table, "self", "self", COLUMN_AMOUNT, measure.metric->unit);
    table_column(&table, "total", "total", COLUMN_AMOUNT, measure.metric->unit);
    table_column(&table, NULL, "function", COLUMN_NAME, UNIT_COUNT);
    size_t count;
    AUTO_FREE struct function_cost *costs = member_costs(measure, members, &count);
    for (size_t i = 0, shown = output_limit(output, &table, count); i < shown; i++) {
        table_text(&table, costs[i].function->name);
        table_number(&table, costs[i].self);
        table_number(&table, costs[i].total);
        table_text(&table, costs[i].function->name);
    }
    output_table(output, &table);
}

static void show_neighbours(struct output *output, struct measure measure, const bool *members,
                            enum direction direction)
{
    struct table table = {.key = direction == CALLERS ? "callers" : "callees"};
    table_column(&table, "name", NULL, COLUMN_NAME, UNIT_COUNT);
    table_column(&table, "total", measure.metric->name, COLUMN_AMOUNT, measure.metric->unit);
    table_column(&table, "total_percent", "share", COLUMN_SHARE, UNIT_COUNT);
    table_column(&table, "calls", "calls", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, "inlined", "inlined", COLUMN_FLAG, UNIT_COUNT);
    table_column(&table, NULL, direction == CALLERS ? "called by" : "calls to", COLUMN_NAME,
                 UNIT_COUNT);
    table_column(&table, "relation", NULL, COLUMN_TEXT, UNIT_COUNT);
    AUTO_FREE_ITEMS struct neighbours neighbours = neighbours_find(measure, members, direction);
    double whole = functions_joint_cost(measure, members).total;
    for (size_t i = 0, shown = output_limit(output, &table, neighbours.count); i < shown; i++) {
        const struct neighbour *neighbour = &neighbours.items[i];
        table_text(&table, neighbour->function->name);
        table_number(&table, neighbour->cost);
        table_share(&table, neighbour->cost,
                    measure.metric->kind == METRIC_CALLS && direction == CALLEES ? 0 : whole);
        table_number(&table, neighbour->calls);
        table_number(&table, neighbour->inlined);
        table_text(&table, neighbour->function->name);
        table_text(&table, direction == CALLERS ? "caller" : "callee");
    }
    output_table(output, &table);
}

static int run_callers(const struct call *call)
{
    const char *pattern = call->operands.items[call->operands.count - 1];
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK || !pattern_is_valid(pattern))
        return STATUS_USAGE;
    struct view *view = reading_load_measures(&reading, call->operands.items[0]);
    if (!view || keep_measures_with(view, pattern, &reading.measures) < 0)
        return STATUS_FAILED;
    for (size_t i = 0; i < reading.measures.count; i++) {
        struct measure measure = reading.measures.items[i];
        AUTO_FREE bool *members = xcalloc(measure.profile->functions.count, sizeof(bool));
        pattern_mark(measure.profile, pattern, members);
        output_section(&reading.output, measure);
        show_matches(&reading.output, measure, members);
        show_neighbours(&reading.output, measure, members, CALLERS);
        show_neighbours(&reading.output, measure, members, CALLEES);
        output_quality(&reading.output, measure);
    }
    return STATUS_OK;
}

COMMAND(callers) = {
    .name = "callers",
    .group = GROUP_READ,
    .operands = "INPUT... REGEX",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Show who calls a function, and what it calls",
    .details = "The functions that match are taken together, and shares are of their total.",
    .examples = "profctl callers rec '^sdsnewlen$' --metric allocs\n"
                "profctl callers callgrind.out.812 'Parser::'",
    .flags = {scope_flags, reading_flags, table_flags},
    .run = run_callers,
};
