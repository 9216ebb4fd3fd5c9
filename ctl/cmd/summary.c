#include <math.h>
#include <stdlib.h>

#include "analyze/diff.h"
#include "analyze/headline.h"
#include "base/progress.h"
#include "cmd/compared_input.h"
#include "cmd/typed_flags.h"
#include "model/amount.h"
#include "write/summary.h"

enum { PHASES_SHOWN = 5 };

static double total_of(const struct view *view, const char *metric)
{
    struct measure measure = view_find(view, metric);
    return measure.metric ? measure_total(measure, EVERY_PHASE) : NAN;
}

/* The metrics that `phases` would show. */
static struct measure_list main_measures(const struct view *view)
{
    struct measure_list measures = {0};
    for (size_t i = 0; i < view->profiles.count; i++) {
        const struct profile *profile = view->profiles.items[i];
        for (size_t k = 0; k < profile->metrics.count; k++) {
            struct measure measure = {profile, &profile->metrics.items[k]};
            if (headline_is_listed(view, measure))
                VECTOR_PUSH(measures, measure);
        }
    }
    return measures;
}

static void show_heading(struct output *output, const struct view *view,
                         const struct measure_list *measures)
{
    size_t phases = 0;
    for (size_t i = 0; view->recording && i < view->recording->phases.count; i++)
        phases += view->selected_phases[i];
    size_t processes = headline_process_count(view);
    json_t *totals = json_object();
    for (size_t i = 0; i < measures->count; i++)
        json_object_set_new(totals, measures->items[i].metric->name,
                            json_figure(measure_total(measures->items[i], EVERY_PHASE)));
    output_set(output, "program", json_string(headline_title(view)));
    output_set(output, "totals", totals);
    if (!output_is_for_people(output))
        return;

    progress_clear();
    const char *flags = typed_flags(NULL);
    const char *extent =
        view->recording ? intern_format(": %s", summary_extent(phases, processes)) : "";
    const char *title =
        intern_format("%s%s%s%s", headline_title(view), extent, flags[0] ? ", with" : "", flags);
    if (output->format == FORMAT_MARKDOWN) {
        fputs("### ", output->stream);
        markdown_print(output->stream, title);
        fputs("\n\n", output->stream);
    } else {
        fprintf(output->stream, "%s\n", intern_printable(title));
    }
    struct measure allocs = view_find(view, "allocs");
    if (view->recording)
        summary_print_totals(output->stream, output->format,
                             &(struct summary_totals){
                                 total_of(view, "allocs"), total_of(view, "bytes"),
                                 total_of(view, "peak"), total_of(view, "cpu"),
                                 total_of(view, "Ir"), .peak_is_of_several = processes > 1,
                                 .heap_is_sampled = allocs.metric && quality_error(allocs) > 0});
    for (size_t i = 0; !view->recording && i < measures->count; i++) {
        const struct metric *metric = measures->items[i].metric;
        summary_print_total(
            output->stream, output->format, metric->name,
            amount(measure_total(measures->items[i], EVERY_PHASE), metric->unit).text);
    }
    output->started = true;
}

static void show_findings(struct reading *reading, const struct findings *findings)
{
    struct output *output = &reading->output;
    struct table table = {.key = "findings"};
    static const char *const keys[] = {"figure", "topic", "text", "function", "metric", "command"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        table_column(&table, keys[i], NULL, COLUMN_TEXT, UNIT_COUNT);
    if (output_is_for_people(output))
        fputs(findings->count ? "\n" : "\nNothing stands out.\n", output->stream);
    for (size_t i = 0; i < findings->count && i < output->rows; i++) {
        const struct finding *finding = &findings->items[i];
        const char *command =
            finding_command(finding, reading->view, reading->base, typed_flags(finding->command));
        if (output_is_for_people(output)) {
            summary_print_finding(output->stream, output->format, finding, command);
            output->started = output->format == FORMAT_TEXT;
            continue;
        }
        table_text(&table, finding->figure);
        table_text(&table, finding->topic);
        table_text(&table, finding_sentence(finding));
        table_text(&table, finding->function ? finding->function->name : NULL);
        table_text(&table, finding->metric);
        table_text(&table, command);
    }
    output_table(output, &table);
}

static int show_changes(struct reading *reading, const struct measure_list *measures,
                        struct sentences *notes)
{
    CLEANUP(table_free) struct table table = {.key = "changes"};
    table_column(&table, "metric", "metric", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "base", NULL, COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, "new", NULL, COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, NULL, "baseline", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, NULL, "this run", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, NULL, "change", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, "within_noise", "within noise", COLUMN_FLAG, UNIT_COUNT);
    for (size_t i = 0; i < measures->count; i++) {
        struct measure after = measures->items[i];
        struct measure before = view_find(reading->base, after.metric->name);
        CLEANUP(diff_free) struct diff diff = {0};
        if (!before.metric)
            continue;
        if (diff_compute(before, after, ORDER_BY_SELF, &diff) != 0)
            return -1;
        table_text(&table, after.metric->name);
        table_number(&table, diff.total.before);
        table_number(&table, diff.total.after);
        table_text(&table, amount(diff.total.before, after.metric->unit).text);
        table_text(&table, amount(diff.total.after, after.metric->unit).text);
        table_text(&table, amount_percent_change(diff.total.before, diff.total.after).text);
        table_number(&table, change_is_noise(diff.total));
        if (!headline_has_metric(reading->view, after))
            continue;
        for (size_t k = 0; k < diff.warnings.count; k++)
            sentences_add(notes, "%s", diff.warnings.items[k]);
        quality_describe_both(before, after, notes);
    }
    if (reading->output.format != FORMAT_CSV)
        output_table(&reading->output, &table);
    return 0;
}

/* The phases with the largest share of some main metric, in their order. */
static void show_phases(struct output *output, const struct view *view,
                        const struct measure_list *measures, const struct usages *usages)
{
    size_t count = view->recording->phases.count, selected = 0;
    AUTO_FREE double *shares = xcalloc(count, sizeof(double));
    AUTO_FREE double **totals = xcalloc(measures->count, sizeof(double *));
    struct table table = {0};
    table_column(&table, NULL, "#", COLUMN_ID, UNIT_COUNT);
    table_column(&table, NULL, "phase", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, NULL, "wall", COLUMN_AMOUNT, UNIT_NANOSECONDS);
    for (size_t k = 0; k < measures->count; k++) {
        struct measure measure = measures->items[k];
        double whole = measure_total(measure, EVERY_PHASE);
        totals[k] = measure_by_phase(measure, count);
        table_column(&table, NULL, measure.metric->name, COLUMN_AMOUNT, measure.metric->unit);
        for (size_t i = 0; i < count && whole > 0 && headline_has_metric(view, measure); i++)
            shares[i] = fmax(shares[i], totals[k][i] / whole);
    }
    for (size_t i = 0; i < count; i++) {
        size_t ahead = 0;
        for (size_t k = 0; k < count && ahead < PHASES_SHOWN; k++)
            ahead += view->selected_phases[k] &&
                     (shares[k] > shares[i] || (shares[k] == shares[i] && k < i));
        selected += view->selected_phases[i];
        if (!view->selected_phases[i] || ahead == PHASES_SHOWN)
            continue;
        table_number(&table, (double)i + 1);
        table_text(&table, view->recording->phases.items[i].label);
        table_number(&table, usages->phases[i].figures[USAGE_WALL]);
        for (size_t k = 0; k < measures->count; k++)
            table_number(&table, totals[k][i]);
    }
    for (size_t k = 0; k < measures->count; k++)
        free(totals[k]);
    if (selected > PHASES_SHOWN)
        table.title = intern_format("The %d costliest of %zu phases", PHASES_SHOWN, selected);
    if (selected > 1)
        output_table(output, &table);
    table_free(&table);
}

/* People are told of unnamed code once, for the metric that has most of it. */
static bool is_most_unnamed(const struct view *view, const struct measure_list *measures,
                            size_t position)
{
    double own = quality_unnamed_share(measures->items[position]);
    for (size_t i = 0; i < measures->count; i++) {
        double other = quality_unnamed_share(measures->items[i]);
        if (headline_has_metric(view, measures->items[i]) &&
            (other > own || (other == own && i < position)))
            return false;
    }
    return true;
}

static int summarize(struct reading *reading)
{
    const struct view *view = reading->view;
    CLEANUP(timelines_free) struct timelines timelines;
    if (timelines_read(view, &timelines) != 0)
        return -1;
    CLEANUP(measure_list_free) struct measure_list measures = main_measures(view);
    for (size_t i = 0; reading->base && i < measures.count; i++) {
        struct measure before = view_find(reading->base, measures.items[i].metric->name);
        if (before.metric && diff_check_comparable(before, measures.items[i]) != 0)
            return -1;
    }
    CLEANUP(usages_free) struct usages usages;
    usages_compute(view, &timelines, &usages);
    struct findings findings = findings_find(view, reading->base, &timelines, &usages);
    show_heading(&reading->output, view, &measures);
    show_findings(reading, &findings);
    free(findings.items);

    struct sentences notes = {.brief = output_is_for_people(&reading->output)};
    int result = reading->base ? show_changes(reading, &measures, &notes) : 0;
    if (!reading->base && view->recording && output_is_for_people(&reading->output))
        show_phases(&reading->output, view, &measures, &usages);
    for (size_t i = 0; !reading->base && i < measures.count; i++) {
        if (!headline_has_metric(view, measures.items[i]))
            continue;
        notes.without_unnamed = notes.brief && !is_most_unnamed(view, &measures, i);
        quality_describe(measures.items[i], &notes);
    }
    output_sentences(&reading->output, "notes", &notes);
    return result;
}

static int run_summary(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    reading.selection.hides_idle = reading.baseline.hides_idle = true;
    int status = compared_input_load(call, &reading, NULL);
    return status != STATUS_OK ? status : summarize(&reading) == 0 ? STATUS_OK : STATUS_FAILED;
}

COMMAND(summary) = {
    .name = "summary",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Say on one screen what matters in a recording",
    .details = "Each finding comes with the command that shows more; -n limits their number. With\n"
               "a baseline, what changed comes first, and --format markdown suits a pull request.",
    .examples = "profctl summary rec\n"
                "profctl summary rec --phase \"load complete\"\n"
                "profctl summary rec --baseline last-week --format markdown",
    .flags = {compared_input_flags, scope_flags, baseline_flags, reading_flags, table_flags},
    .run = run_summary,
};
