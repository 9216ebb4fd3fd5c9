#include <math.h>
#include <stdlib.h>

#include "analyze/diff.h"
#include "cmd/input_flags.h"
#include "model/amount.h"

static enum cost_order sort_order;

static const struct flag diff_flags[] = {
    {.name = "sort",
     .value = "COST",
     .choices = COST_ORDER_CHOICES,
     .help = "the cost to compare",
     .choice = &sort_order},
    FLAG_BASELINE,
    {0},
};

struct section {
    struct measure before, after;
    struct diff diff;
};

struct sections {
    struct section *items;
    size_t count, capacity;
};

static void sections_free(struct sections *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        diff_free(&sections->items[i].diff);
    free(sections->items);
}

static const char *title_of(const struct section *section)
{
    const struct metric *metric = section->after.metric;
    struct change total = section->diff.total;
    return intern_format(
        "%s: %s to %s (%s%s%s)", metric->name, amount(total.before, metric->unit).text,
        amount(total.after, metric->unit).text,
        amount_signed(total.after - total.before, metric->unit).text,
        total.before != 0
            ? intern_format(", %s", amount_percent_change(total.before, total.after).text)
            : "",
        change_is_noise(total) ? ", within noise" : "");
}

static void show_rows(struct reading *reading, const struct section *section, enum cost_order order)
{
    enum unit unit = section->after.metric->unit;
    struct table table = {.key = "rows", .title = title_of(section)};
    table_column(&table, "name", NULL, COLUMN_NAME, unit);
    table_column(&table, "base", "base", COLUMN_AMOUNT, unit);
    table_column(&table, "new", "new", COLUMN_AMOUNT, unit);
    table_column(&table, "delta", "change", COLUMN_CHANGE, unit);
    table_column(&table, "within_noise", "within noise", COLUMN_FLAG, unit);
    table_column(&table, NULL, grouping_name(reading->selection.by), COLUMN_NAME, unit);
    table_column(&table, "note", NULL, COLUMN_TEXT, unit);
    table_column(&table, "noise", NULL, COLUMN_AMOUNT, unit);
    for (size_t i = 0, shown = output_limit(&reading->output, &table, section->diff.rows.count);
         i < shown; i++) {
        const struct diff_row *row = &section->diff.rows.items[i];
        struct change change = order == ORDER_BY_SELF ? row->self : row->total;
        table_text(&table, row->function->name);
        table_number(&table, change.before);
        table_number(&table, change.after);
        table_number(&table, change.after - change.before);
        table_number(&table, change_is_noise(change));
        table_text(&table, row->function->name);
        table_text(&table, !row->cause[0] && change_is_noise(change) ? "within noise" : row->cause);
        table_number(&table, change.noise);
    }
    output_table(&reading->output, &table);
}

static void show(struct reading *reading, struct section *section, enum cost_order order)
{
    struct output *output = &reading->output;
    struct diff *diff = &section->diff;
    output_section(output, section->after);
    output_set(output, "base", json_figure(diff->total.before));
    output_set(output, "new", json_figure(diff->total.after));
    output_set(output, "delta", json_figure(diff->total.after - diff->total.before));
    output_set(output, "within_noise", json_boolean(change_is_noise(diff->total)));
    show_rows(reading, section, order);
    output_sentences(output, "findings", &diff->findings);
    diff->warnings.brief = output_is_for_people(output);
    quality_describe_both(section->before, section->after, &diff->warnings);
    output_sentences(output, "notes", &diff->warnings);
}

/* How far beyond its noise the total has moved, as a share of it. */
static double prominence(const struct section *section)
{
    struct change total = section->diff.total;
    double size = fmax(fabs(total.before), fabs(total.after));
    return size > 0 ? fmax(fabs(total.after - total.before) - total.noise, 0) / size : -1;
}

/* Keeps the order of those that moved about as much. */
static void put_most_changed_first(struct sections *sections)
{
    for (size_t i = 1; i < sections->count; i++) {
        if (prominence(&sections->items[i]) > prominence(&sections->items[0]) + 0.01) {
            struct section first = sections->items[0];
            sections->items[0] = sections->items[i];
            sections->items[i] = first;
        }
    }
}

static int compare(const struct view *base, const struct view *view, const struct word_list *names,
                   enum cost_order order, struct sections *sections)
{
    CLEANUP(measure_list_free) struct measure_list measures = {0};
    if (view_measures(view, names, &measures) < 0)
        return -1;
    for (size_t i = 0; i < measures.count; i++) {
        const char *name = names->count ? names->items[i] : measures.items[i].metric->name;
        struct section section = {.before = view_find(base, name), .after = measures.items[i]};
        bool is_last_chance = i + 1 == measures.count && sections->count == 0;
        if (!section.before.metric && (names->count > 0 || is_last_chance))
            return view_lacks(base, name);
        if (!section.before.metric)
            continue;
        if (diff_compute(section.before, section.after, order, &section.diff) < 0)
            return -1;
        VECTOR_PUSH(*sections, section);
    }
    if (names->count == 0)
        put_most_changed_first(sections);
    return 0;
}

static int run_diff(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    const char *path = call->operands.items[0], *base_path = reading_baseline_path(path);
    bool names_no_base = reading_options.baselines.count == 0;
    if (names_no_base && call->operands.count == 2) {
        base_path = path;
        path = call->operands.items[1];
        reading.other_operands.count = 0;
    } else if (names_no_base && !reading_options.base_pids.count &&
               !(reading_options.base_phases.count && reading.selection.phases.count)) {
        return call_error(call, "expected BASE and NEW, INPUTs with --baseline, or one INPUT with "
                                "--base-phase and --phase");
    }
    reading.selection.hides_idle = reading.baseline.hides_idle = true;
    reading.selection.positions = reading.baseline.positions = true;
    struct view *view = reading_load_inputs(&reading, path, base_path);
    CLEANUP(sections_free) struct sections sections = {0};
    if (!view || compare(reading.base, view, &reading.selection.metrics, sort_order, &sections) < 0)
        return STATUS_FAILED;
    for (size_t i = 0; i < sections.count; i++)
        show(&reading, &sections.items[i], sort_order);
    return STATUS_OK;
}

COMMAND(diff) = {
    .name = "diff",
    .group = GROUP_READ,
    .operands = "[BASE] NEW...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show what changed between two profiles, and why",
    .details = "Functions are matched by name. Causes are named where the data shows them: "
               "inlining, more or\n"
               "dearer calls, temporary allocations, buffers regrown by realloc. In sampled data, "
               "changes\n"
               "that chance explains are marked; repeated phases make that judgement far better.\n"
               "Without --metric, the metric that changed most comes first.",
    .examples = "profctl diff last-week rec\n"
                "profctl diff rec --base-phase cold --phase warm --metric allocs\n"
                "profctl diff old new --base-per 100000 --per 250000",
    .flags = {diff_flags, scope_flags, baseline_flags, reading_flags, table_flags},
    .run = run_diff,
};
