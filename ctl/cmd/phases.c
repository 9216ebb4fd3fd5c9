#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/input_flags.h"
#include "load/incomplete.h"
#include "write/usage_table.h"

/* A metric's column: its total in each phase, or NAN where its profiler did not run. */
struct phase_totals {
    struct measure measure;
    double *totals;
};

NAMED_VECTOR(phase_columns, struct phase_totals);

static void add_column(struct phase_columns *columns, struct measure measure, size_t phase_count)
{
    AUTO_FREE double *sums = measure_by_phase(measure, phase_count);
    double *totals = xcalloc(phase_count, sizeof(*totals));
    for (size_t phase = 0; phase < phase_count; phase++)
        totals[phase] = NAN;
    for (size_t i = 0; i < measure.profile->sources.count; i++)
        totals[measure.profile->sources.items[i].phase] =
            sums[measure.profile->sources.items[i].phase];
    VECTOR_PUSH(*columns, (struct phase_totals){measure, totals});
}

static int choose_columns(const struct view *view, const struct word_list *names,
                          size_t phase_count, struct phase_columns *columns)
{
    for (size_t i = 0; i < names->count; i++) {
        struct measure measure = view_find(view, names->items[i]);
        if (!measure.metric)
            return view_lacks(view, names->items[i]);
        add_column(columns, measure, phase_count);
    }
    for (size_t i = 0; i < view->profiles.count && names->count == 0; i++) {
        const struct profile *profile = view->profiles.items[i];
        for (size_t k = 0; k < profile->metrics.count; k++)
            if (profile->metrics.items[k].display != DISPLAY_NEVER)
                add_column(columns, (struct measure){profile, &profile->metrics.items[k]},
                           phase_count);
    }
    return 0;
}

/* By phase. The caller frees the counts. */
static uint32_t *count_processes(const struct view *view, size_t phase_count)
{
    const struct recording *recording = view->recording;
    uint32_t *counts = xcalloc(phase_count, sizeof(*counts));
    CLEANUP(id_map_free) struct id_map seen = {0};
    for (size_t i = 0; recording && i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        if (span->phase == NONE || !view->selected_processes[span->process])
            continue;
        uint32_t *mark = id_map_slot(
            &seen,
            id_pair(span->phase, recorded_process_key(&recording->processes.items[span->process])));
        counts[span->phase] += *mark == NONE;
        *mark = 0;
    }
    return counts;
}

/* By phase: whether it lacks some process's costs. The caller frees the marks. */
static bool *mark_incomplete(const struct view *view, size_t phase_count, bool *any)
{
    const struct recording *recording = view->recording;
    bool *marks = xcalloc(phase_count, sizeof(*marks));
    *any = false;
    for (size_t i = 0; recording && i < recording->gaps.count; i++)
        if (view_has_gap(view, &recording->gaps.items[i], PROFILE_OTHER))
            *any = marks[recording->gaps.items[i].phase] = true;
    return marks;
}

static void show(struct reading *reading, const struct view *view, size_t phase_count,
                 const struct phase_columns *columns, struct phase_usage *usage)
{
    struct table table = {.key = "phases"};
    table_column(&table, "number", "#", COLUMN_ID, UNIT_COUNT);
    table_column(&table, "label", "phase", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "processes", "processes", COLUMN_AMOUNT, UNIT_COUNT);
    if (columns->count == 0 && reading->output.format == FORMAT_JSON)
        table_column(&table, "totals.none", NULL, COLUMN_AMOUNT, UNIT_COUNT); /* gives {} */
    struct sentences notes = {.brief = output_is_for_people(&reading->output)};
    for (size_t i = 0; i < columns->count; i++) {
        const struct metric *metric = columns->items[i].measure.metric;
        bool is_shown =
            reading->selection.metrics.count > 0 || metric->display != DISPLAY_ON_REQUEST;
        table_column(&table, intern_format("totals.%s", metric->name),
                     is_shown ? metric->name : NULL, COLUMN_AMOUNT, metric->unit);
        if (is_shown)
            quality_describe(columns->items[i].measure, &notes);
    }
    phase_usage_columns(&table);
    table_column(&table, "work", "work", COLUMN_AMOUNT, UNIT_COUNT);
    bool has_gaps;
    AUTO_FREE bool *incomplete = mark_incomplete(view, phase_count, &has_gaps);
    bool shows_gaps = has_gaps || reading->output.format == FORMAT_JSON;
    if (shows_gaps) {
        table_column(&table, "incomplete", NULL, COLUMN_FLAG, UNIT_COUNT);
        table_column(&table, NULL, has_gaps ? "state" : NULL, COLUMN_TEXT, UNIT_COUNT);
    }
    AUTO_FREE uint32_t *processes = count_processes(view, phase_count);
    const struct recording *recording = view->recording;
    for (size_t phase = 0; phase < phase_count; phase++) {
        if (recording && (!view->selected_phases[phase] || processes[phase] == 0))
            continue;
        if (table_rows(&table) == reading->output.rows) {
            table.omitted++;
            continue;
        }
        table_number(&table, (double)phase + 1);
        table_text(&table, recording ? recording->phases.items[phase].label : basename(view->path));
        table_number(&table, recording ? (double)processes[phase] : NAN);
        for (size_t i = 0; i < columns->count; i++)
            table_number(&table, columns->items[i].totals[phase]);
        if (columns->count == 0 && reading->output.format == FORMAT_JSON)
            table_number(&table, NAN);
        phase_usage_cells(usage, &table, phase);
        table_number(&table, recording ? recording->phases.items[phase].work ?: NAN : NAN);
        if (shows_gaps) {
            table_number(&table, incomplete[phase]);
            table_text(&table, incomplete[phase] ? "incomplete" : "");
        }
    }
    view_describe_gaps(view, PROFILE_OTHER, &notes);
    if (phase_count == 0)
        sentences_add(&notes, "The recording has no phase yet; \"profctl dump\" ends one.");
    output_table(&reading->output, &table);
    phase_usage_finish(usage, &reading->output, &notes);
    output_sentences(&reading->output, "notes", &notes);
}

static int run_phases(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    reading.selection.totals_only = true;
    if (!reading_options.has_rows)
        reading.output.rows = SIZE_MAX;
    struct view *view = reading_load(&reading, call->operands.items[0]);
    CLEANUP(phase_usage_free) struct phase_usage usage = {0};
    if (!view || phase_usage_load(&usage, view) != 0)
        return STATUS_FAILED;

    size_t phase_count = view->recording ? view->recording->phases.count : 1;
    struct phase_columns columns = {0};
    int result = choose_columns(view, &reading.selection.metrics, phase_count, &columns);
    if (result == 0)
        show(&reading, view, phase_count, &columns, &usage);
    for (size_t i = 0; i < columns.count; i++)
        free(columns.items[i].totals);
    free(columns.items);
    return result == 0 ? STATUS_OK : STATUS_FAILED;
}

COMMAND(phases) = {
    .name = "phases",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show what each phase cost",
    .details = "The first table has the main metrics; JSON and CSV have them all. The others tell\n"
               "where the time went, and why resident memory exceeded the heap.",
    .examples = "profctl phases rec\n"
                "profctl phases rec --metric allocs,live --focus processCommand --json",
    .flags = {scope_flags, reading_flags, table_flags},
    .run = run_phases,
};
