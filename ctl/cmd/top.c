#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/categories.h"
#include "analyze/row_context.h"
#include "analyze/rule_files.h"
#include "analyze/wait_causes.h"
#include "cmd/input_flags.h"
#include "write/lock_table.h"

enum { ROWS_AFTER_CATEGORIES = 10 };

static struct {
    enum cost_order order;
    struct word_list categories, category_files;
} options;

static const struct flag top_flags[] = {
    {.name = "sort",
     .value = "COST",
     .choices = COST_ORDER_CHOICES,
     .help = "what to sort by",
     .choice = &options.order},
    {.name = "category",
     .value = "NAME=REGEX",
     .help = "add up a part of the program; may be repeated",
     .words = &options.categories},
    {.name = "categories",
     .value = "FILE",
     .help = "read categories from a file, one a line",
     .words = &options.category_files},
    {0},
};

/* Estimated cycles read best in millions. Scripts get the plain figure. */
static void add_cost_columns(struct table *table, const struct metric *metric, const char *key,
                             bool for_people)
{
    bool in_millions = strcmp(metric->name, "CEst") == 0;
    const char *millions = intern_format("%s Mcycles", key);
    table_column(table, key, for_people && !in_millions ? key : NULL, COLUMN_AMOUNT, metric->unit);
    table_column(table, NULL, for_people && in_millions ? millions : NULL, COLUMN_DECIMAL,
                 UNIT_COUNT);
    table_column(table, intern_format("%s_percent", key), for_people ? "share" : NULL, COLUMN_SHARE,
                 UNIT_COUNT);
}

static void add_cost(struct table *table, double cost, double whole)
{
    table_number(table, cost);
    table_number(table, cost / 1e6);
    table_share(table, cost, whole);
}

static void explain_estimates(struct sentences *notes, bool estimated)
{
    if (estimated)
        sentences_add(notes, ESTIMATED_TOTAL_NOTE);
}

static void show_categories(struct output *output, struct measure measure,
                            const struct category_rules *rules, struct sentences *notes)
{
    struct table table = {.key = "rows", .title = measure_title(measure)};
    table_column(&table, "name", "category", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, NULL, "entry symbols", COLUMN_NAME, UNIT_COUNT);
    table_column(&table, "entries", NULL, COLUMN_NAME, UNIT_COUNT);
    add_cost_columns(&table, measure.metric, "self", false);
    add_cost_columns(&table, measure.metric, "total", true);
    table_column(&table, "estimated", "~", COLUMN_FLAG, UNIT_COUNT);

    struct categories categories = categories_compute(measure, rules, notes);
    for (size_t i = 0;
         i < notes->count && output->format != FORMAT_TEXT && output->format != FORMAT_CSV; i++)
        warning("%s", intern_printable(notes->items[i]));
    double whole = measure_total(measure, EVERY_PHASE);
    for (size_t i = 0; i < categories.count; i++) {
        const struct category *category = &categories.items[i];
        table_text(&table, category->name);
        table_text(&table, category->brief_entries);
        table_text(&table, category->entries);
        add_cost(&table, category->cost.self, whole);
        add_cost(&table, category->cost.total, whole);
        table_number(&table, category->cost.estimated);
        explain_estimates(notes, category->cost.estimated);
    }
    free(categories.items);
    output_table(output, &table);
}

/* Finding them takes a pass over all calls, so it is done only where a row can gain by it. */
static struct row_context *find_contexts(struct measure measure, const struct function_cost *sorted,
                                         size_t shown, bool folds)
{
    size_t count = measure.profile->functions.count;
    bool is_needed = folds;
    for (size_t i = 0; i < shown; i++)
        is_needed |= sorted[i].function->unnamed;
    if (!is_needed)
        return xcalloc(count, sizeof(struct row_context));
    AUTO_FREE struct function_cost *costs = xcalloc(count, sizeof(struct function_cost));
    for (size_t i = 0; i < count; i++)
        costs[sorted[i].function - measure.profile->functions.items] = sorted[i];
    return row_contexts(measure, costs);
}

/* Returns how many rows are left. */
static size_t fold_rows(struct measure measure, struct function_cost *costs, size_t count,
                        const struct row_context *contexts, struct sentences *notes)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!contexts[costs[i].function - measure.profile->functions.items].passes_through)
            costs[kept++] = costs[i];
    if (kept == 0 || kept == count)
        return count;
    sentences_add(notes, "Functions that only pass their cost on are left out; -n 0 shows them.");
    return kept;
}

static void show_functions(struct output *output, struct measure measure, struct table *table,
                           enum cost_order order, enum grouping by, struct sentences *notes)
{
    table_column(table, "name", NULL, COLUMN_NAME, UNIT_COUNT);
    add_cost_columns(table, measure.metric, "self", true);
    add_cost_columns(table, measure.metric, "total", true);
    table_column(table, "estimated", "~", COLUMN_FLAG, UNIT_COUNT);
    table_column(table, NULL, grouping_name(by), COLUMN_NAME, UNIT_COUNT);
    /* Scripts count CSV columns, so those stay as they were released. */
    table_column(table, output->format == FORMAT_CSV ? NULL : "named_caller", "called from",
                 COLUMN_NAME, UNIT_COUNT);
    table_column(table, "file", NULL, COLUMN_TEXT, UNIT_COUNT);
    table_column(table, "line", NULL, COLUMN_ID, UNIT_COUNT);
    table_column(table, "object", NULL, COLUMN_TEXT, UNIT_COUNT);

    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    bool folds = order == ORDER_BY_TOTAL && output_is_for_people(output) &&
                 output->rows != SIZE_MAX && !measure.profile->grouped;
    size_t count = function_costs_sort(costs, measure.profile->functions.count, order);
    if (strcmp(measure.metric->name, "blocked") == 0 && order == ORDER_BY_SELF && by != BY_REASON)
        waits_put_stalled_first(measure, costs, count);
    AUTO_FREE struct row_context *contexts =
        find_contexts(measure, costs, count < output->rows ? count : output->rows, folds);
    count = folds ? fold_rows(measure, costs, count, contexts, notes) : count;
    double whole = measure_total(measure, EVERY_PHASE);
    for (size_t i = 0, shown = output_limit(output, table, count); i < shown; i++) {
        const struct function *function = costs[i].function;
        table_text(table, function->name);
        add_cost(table, costs[i].self, whole);
        add_cost(table, costs[i].total, whole);
        table_number(table, costs[i].estimated);
        table_text(table, function->name);
        const struct function *caller =
            contexts[function - measure.profile->functions.items].named_caller;
        table_text(table, caller ? caller->name : "");
        table_text(table, function->file);
        table_number(table, function->line ? (double)function->line : NAN);
        table_text(table, function->object);
        explain_estimates(notes, costs[i].estimated);
    }
    output_table(output, table);
}

static void show(struct reading *reading, struct measure measure,
                 const struct category_rules *rules)
{
    struct output *output = &reading->output;
    enum cost_order order = options.order;
    struct sentences notes = {0};
    struct table table = {.key = "rows", .title = measure_title(measure)};
    output_section(output, measure);
    if (rules->count > 0) {
        show_categories(output, measure, rules, &notes);
        table.key = "functions";
        table.title = order == ORDER_BY_SELF ? "Most self cost" : "Most total cost";
    }
    show_functions(output, measure, &table, order, reading->selection.by, &notes);
    if (output->format != FORMAT_CSV && strcmp(measure.metric->name, "wall") != 0)
        output_locks(output, measure.profile);
    output_sentences(output, "notes", &notes);
    output_quality(output, measure);
}

static int gather_rules(struct category_rules *rules)
{
    for (size_t i = 0; i < options.categories.count; i++)
        if (category_rule_add(rules, options.categories.items[i]) < 0)
            return STATUS_USAGE;
    for (size_t i = 0; i < options.category_files.count; i++)
        if (read_category_file(options.category_files.items[i], rules) < 0)
            return STATUS_FAILED;
    return STATUS_OK;
}

static int run_top(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    AUTO_FREE_ITEMS struct category_rules rules = {0};
    int status = gather_rules(&rules);
    if (status != STATUS_OK)
        return status;
    if (rules.count > 0 && !reading_options.has_rows)
        reading.output.rows = ROWS_AFTER_CATEGORIES;

    reading.selection.hides_idle = output_is_for_people(&reading.output);
    reading.selection.only_shown = true;
    if (!reading_load_measures(&reading, call->operands.items[0]))
        return STATUS_FAILED;
    for (size_t i = 0; i < reading.measures.count; i++)
        show(&reading, reading.measures.items[i], &rules);
    return STATUS_OK;
}

COMMAND(top) = {
    .name = "top",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show which functions, or which parts of the program, cost most",
    .details =
        "INPUT is a recording's folder or one profile: callgrind, cachegrind, Xdebug, pprof,\n"
        "gperftools, jemalloc, heaptrack, perf.data, \"perf script\" text or folded stacks; \"-\" "
        "is\n"
        "standard input. Several recordings are read as one, with their phases merged by label.\n"
        "\"self\" is a function's own cost, and \"total\" includes all that it calls.\n\n"
        "A category is all that runs under the functions that match. In its name, $1 to $9 stand\n"
        "for the groups of the expression, and give a row for each different match.",
    .examples = "profctl top rec --phase \"load complete\"\n"
                "profctl top rec --metric temporary --by line --per 200000\n"
                "profctl top rec --metric CEst --category 'Digitize $1=^(.+)::digitizeHit' "
                "--format markdown",
    .flags = {top_flags, scope_flags, reading_flags, table_flags},
    .run = run_top,
};
