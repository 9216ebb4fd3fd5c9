#include <math.h>
#include <string.h>

#include "analyze/growth.h"
#include "cmd/input_flags.h"
#include "load/own_code.h"
#include "model/names.h"

enum { OTHER_COLUMNS_WIDTH = 42, COLUMN_WIDTH = 10, STACK_WIDTH_MIN = 40 };

static const struct flag leaks_flags[] = {FLAG_SUPPRESSIONS, {0}};

static const char *const trend_names[] = {
    [TREND_STEADY] = "steady", [TREND_GREW] = "grew", [TREND_GROWING] = "growing"};

static bool has_own_caller(const struct profile *profile, uint32_t node)
{
    while (node != NONE && !function_is_own(node_function(profile, node)))
        node = profile->nodes.items[node].parent;
    return node != NONE;
}

static const char *short_name(const struct profile *profile, uint32_t node)
{
    return name_collapse(name_abbreviate(name_stem(node_function(profile, node)->name)), "<>", 0);
}

/* As many callers as fit. Of a run of library frames below the program's code, only the one that
 * the program called is shown. */
static const char *describe_stack(const struct profile *profile, uint32_t node, size_t width)
{
    const struct frame *frame = node_frame(profile, node);
    const char *text = name_stem(node_function(profile, node)->name);
    if (frame->line && !profile->grouped)
        text = intern_format("%s %s:%u", text, basename(frame->file), frame->line);
    bool seeks_own =
        !function_is_own(node_function(profile, node)) && has_own_caller(profile, node);
    bool skipped = false;
    for (int shown = 0; (node = profile->nodes.items[node].parent) != NONE;) {
        uint32_t parent = profile->nodes.items[node].parent;
        bool is_own = function_is_own(node_function(profile, node));
        if (seeks_own && !is_own && !function_is_own(node_function(profile, parent))) {
            skipped = true;
            continue;
        }
        const char *longer =
            intern_format("%s <- %s%s", text, skipped ? "... <- " : "", short_name(profile, node));
        if (shown++ > 0 && strlen(longer) > width && !seeks_own)
            break;
        text = longer;
        skipped = false;
        seeks_own &= !is_own;
    }
    return text;
}

static void add_details(struct output *output, const struct profile *profile,
                        const struct leaks *leaks, size_t row)
{
    const struct leak *leak = &leaks->all.items[row];
    json_t *stack = json_array(), *levels = json_array();
    for (uint32_t node = leak->node; node != NONE; node = profile->nodes.items[node].parent)
        json_array_append_new(stack, json_string(node_function(profile, node)->name));
    for (size_t i = 0, next = 0; i < leaks->phase_count; i++) {
        bool holds_any = next < leak->levels.count && leak->levels.items[next].phase == i;
        json_array_append_new(levels, json_figure(holds_any ? leak->levels.items[next++].live : 0));
    }
    output_set_in_row(output, "rows", row, "stack", stack);
    output_set_in_row(output, "rows", row, "by_phase", levels);
}

static void show(struct output *output, struct measure live, const struct leaks *leaks,
                 json_t *resident)
{
    const struct profile *profile = live.profile;
    struct table table = {.key = "rows", .title = measure_title(live)};
    table_column(&table, "name", NULL, COLUMN_NAME, UNIT_COUNT);
    table_column(&table, "live", live.metric->name, COLUMN_AMOUNT, live.metric->unit);
    table_column(&table, "blocks", "blocks", COLUMN_AMOUNT, UNIT_COUNT);
    bool both = leaks->has_mappings && strcmp(live.metric->name, "mapped") != 0;
    if (leaks->has_lost)
        table_column(&table, "lost", strcmp(live.metric->name, "lost") != 0 ? "lost" : NULL,
                     COLUMN_AMOUNT, UNIT_BYTES);
    if (both)
        table_column(&table, "mapped", "mapped", COLUMN_AMOUNT, UNIT_BYTES);
    table_column(&table, "trend", leaks->phase_count > 1 ? "trend" : NULL, COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "growth", leaks->phase_count > 1 ? "each phase" : NULL, COLUMN_CHANGE,
                 live.metric->unit);
    if (leaks->has_lost)
        table_column(&table, "held_by", "held by", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "file", NULL, COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "line", NULL, COLUMN_ID, UNIT_COUNT);
    table_column(&table, "stack", "allocated by", COLUMN_NAME, UNIT_COUNT);
    size_t width = terminal_width(output->stream);
    size_t others = OTHER_COLUMNS_WIDTH + (size_t)(3 * leaks->has_lost + both) * COLUMN_WIDTH;
    width = width > others + STACK_WIDTH_MIN ? width - others : STACK_WIDTH_MIN;
    size_t shown = output_limit(output, &table, leaks->all.count);
    for (size_t i = 0; i < shown; i++) {
        const struct leak *leak = &leaks->all.items[i];
        const struct frame *frame = node_frame(profile, leak->node);
        table_text(&table, node_function(profile, leak->node)->name);
        table_number(&table, both && leak->is_mapping ? 0 : leak->live);
        table_number(&table, leak->blocks);
        if (leaks->has_lost)
            table_number(&table, leak->is_mapping ? 0 : leak->lost);
        if (both)
            table_number(&table, leak->is_mapping ? leak->live : 0);
        table_text(&table, trend_names[leak->trend]);
        table_number(&table, leak->growth);
        if (leaks->has_lost)
            table_text(&table, leak->held_by ?: "");
        table_text(&table, frame->file);
        table_number(&table, frame->line ? (double)frame->line : NAN);
        table_text(&table, describe_stack(profile, leak->node, width));
    }
    output_section(output, live);
    output_table(output, &table);
    for (size_t i = 0; i < shown && output->format == FORMAT_JSON; i++)
        add_details(output, profile, leaks, i);

    struct sentences findings = {0}, notes = {0};
    growth_explain(live, leaks, resident, &findings);
    output_sentences(output, "findings", &findings);
    if (resident)
        output_set(output, "resident_growth", json_incref(resident));
    if (!leaks->has_lost && leaks->all.count > 0 && leaks->all.items[0].trend == TREND_GROWING &&
        !leaks->all.items[0].is_mapping && profile_find_metric(profile, "mapped"))
        sentences_add(&notes,
                      "A dump with --find-leaks tells whether it is lost, or what holds it.");
    if (leaks->phase_count < 3)
        sentences_add(&notes,
                      "To tell a leak from a cache, repeat the same work in three phases or more.");
    output_sentences(output, "notes", &notes);
    output_quality(output, live);
}

static int run_leaks(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    struct word_list *metrics = &reading.selection.metrics;
    if (metrics->count == 0)
        VECTOR_PUSH(*metrics, "live");
    const struct metric_type *type = metric_type_find(metrics->items[0]);
    if (metrics->count > 1 || !type || type->kind != METRIC_LEVEL)
        return call_error(call, "--metric takes live, live-blocks, lost or mapped here");
    if (reading_add_suppressions(&reading) < 0 ||
        !reading_load_measures(&reading, call->operands.items[0]))
        return STATUS_FAILED;
    CLEANUP(leaks_free) struct leaks leaks = leaks_find(reading.measures.items[0]);
    CLEANUP(timelines_free) struct timelines timelines;
    if (timelines_read(reading.view, &timelines) != 0)
        return STATUS_FAILED;
    json_auto_t *resident = growth_of_resident(reading.view, &timelines);
    show(&reading.output, reading.measures.items[0], &leaks, resident);
    return STATUS_OK;
}

COMMAND(leaks) = {
    .name = "leaks",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show what stays allocated, and what grows phase after phase",
    .details =
        "Stacks that are still growing in the last phase come first, then those that grew for a\n"
        "while, then those that filled once. Mappings are listed too. After a dump with\n"
        "--find-leaks, it shows what is lost, and the global or thread that holds the rest.\n"
        "\n"
        "A line \"leak:PATTERN\" in a suppression file leaves out each stack with a function,\n"
        "source file or library that matches.",
    .examples = "profctl leaks rec\n"
                "profctl leaks rec --phase load --suppressions lsan.supp",
    .flags = {leaks_flags, scope_flags, reading_flags, table_flags},
    .run = run_leaks,
};
