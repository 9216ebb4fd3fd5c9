#include "write/usage_table.h"

#include <math.h>
#include <string.h>

#include "analyze/resident.h"

void usage_columns(struct table *table, const struct usage *shown)
{
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        table_column(table, usage_types[i].key,
                     !shown || isnan(shown->figures[i]) ? NULL : usage_types[i].title,
                     i == USAGE_PARALLELISM ? COLUMN_DECIMAL : COLUMN_AMOUNT, usage_types[i].unit);
}

void usage_cells(struct table *table, const struct usage *usage)
{
    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        table_number(table, usage->figures[i]);
}

static void resident_columns(struct table *table, bool for_people)
{
    for (size_t i = 0; i < RESIDENT_SHARE_COUNT; i++)
        table_column(table, intern_format("memory.%s", resident_shares[i].key),
                     for_people ? resident_shares[i].title : NULL, COLUMN_AMOUNT, UNIT_BYTES);
}

static void resident_cells(struct table *table, const json_t *split)
{
    bool anonymous_known = !json_is_true(json_object_get(split, "slack_has_anonymous"));
    for (size_t i = 0; i < RESIDENT_SHARE_COUNT; i++) {
        double bytes = json_number_value(json_object_get(split, resident_shares[i].key));
        bool known =
            anonymous_known || bytes > 0 || strcmp(resident_shares[i].key, "anonymous") != 0;
        table_number(table, split && known ? bytes : NAN);
    }
}

static void begin_table(struct table *table, const char *title)
{
    table->title = title;
    table_column(table, NULL, "#", COLUMN_ID, UNIT_COUNT);
    table_column(table, NULL, "phase", COLUMN_TEXT, UNIT_COUNT);
}

static void begin_row(struct table *table, const struct recording *recording, uint32_t phase)
{
    table_number(table, phase + 1);
    table_text(table, recording->phases.items[phase].label);
}

int phase_usage_load(struct phase_usage *usage, const struct view *view)
{
    *usage = (struct phase_usage){.view = view};
    if (timelines_read(view, &usage->timelines) != 0)
        return -1;
    usages_compute(view, &usage->timelines, &usage->usages);
    begin_table(&usage->time, "Time");
    usage_columns(&usage->time, &usage->usages.all);
    begin_table(&usage->memory, "Resident memory at the end");
    resident_columns(&usage->memory, true);
    return 0;
}

void phase_usage_free(struct phase_usage *usage)
{
    timelines_free(&usage->timelines);
    usages_free(&usage->usages);
    table_free(&usage->time);
    table_free(&usage->memory);
}

void phase_usage_columns(struct table *table)
{
    usage_columns(table, NULL);
    resident_columns(table, false);
}

void phase_usage_cells(struct phase_usage *usage, struct table *table, uint32_t phase)
{
    const struct recording *recording = usage->view->recording;
    json_auto_t *split = resident_split(usage->view, &usage->timelines, phase);
    usage_cells(table, &usage->usages.phases[phase]);
    resident_cells(table, split);
    resident_describe(split, &usage->usages.notes);
    if (recording) {
        begin_row(&usage->time, recording, phase);
        usage_cells(&usage->time, &usage->usages.phases[phase]);
    }
    if (recording && split) {
        begin_row(&usage->memory, recording, phase);
        resident_cells(&usage->memory, split);
    }
}

void phase_usage_finish(struct phase_usage *usage, struct output *output, struct sentences *notes)
{
    if (output_is_for_people(output) && table_rows(&usage->time) > 0)
        output_table(output, &usage->time);
    if (output_is_for_people(output) && table_rows(&usage->memory) > 0)
        output_table(output, &usage->memory);
    for (size_t i = 0; i < usage->usages.notes.count; i++)
        sentences_add(notes, "%s", usage->usages.notes.items[i]);
}
