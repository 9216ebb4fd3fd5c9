/* A command's whole answer: sections, tables and sentences, in the format that was asked for. */
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "model/amount.h"
#include "model/names.h"
#include "write/table.h"

static json_t *current_section(struct output *output)
{
    if (!output->document)
        output->document = output->section = json_object();
    return output->section;
}

static json_t *array_member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

void output_set(struct output *output, const char *key, json_t *value)
{
    if (output->format == FORMAT_JSON)
        json_object_set_new(current_section(output), key, value);
    else
        json_decref(value);
}

void output_set_in_row(struct output *output, const char *key, size_t row, const char *member,
                       json_t *value)
{
    /* Where there is no such row, as in other formats, jansson only drops the value. */
    json_object_set_new(json_array_get(json_object_get(output->section, key), row), member, value);
}

void output_section(struct output *output, struct measure measure)
{
    if (output->format == FORMAT_JSON && output->metric) {
        output->section = json_object();
        json_array_append_new(array_member(output->document, "others"), output->section);
    }
    output->metric = measure.metric->name;
    output_set(output, "metric", json_string(measure.metric->name));
    output_set(output, "unit", json_string(unit_name(measure.metric->unit)));
    output_set(output, "total", json_figure(measure_total(measure, EVERY_PHASE)));
}

size_t output_limit(const struct output *output, struct table *table, size_t count)
{
    table->omitted = count > output->rows ? count - output->rows : 0;
    return count - table->omitted;
}

static void begin_paragraph(struct output *output)
{
    progress_clear();
    if (output->started)
        fputc('\n', output->stream);
    output->started = true;
    output->last_key = NULL;
}

static void print_text_table(FILE *stream, const struct table *table)
{
    if (table->title)
        fprintf(stream, "%s\n", intern_printable(table->title));
    table_print_text(stream, table);
    if (table->omitted > 0)
        fprintf(stream, "(%s more; -n 0 shows all)\n",
                amount((double)table->omitted, UNIT_COUNT).text);
}

static void print_markdown_table(FILE *stream, const struct table *table)
{
    if (table->title) {
        fputs("### ", stream);
        markdown_print(stream, table->title);
        fputs("\n\n", stream);
    }
    table_print_markdown(stream, table);
}

void output_table(struct output *output, struct table *table)
{
    if (output->format == FORMAT_JSON) {
        output_set(output, table->key, table_json(table));
    } else if (output->format == FORMAT_CSV) {
        table_print_csv(output->stream, table, output->metric, &output->csv_header);
    } else if (table->title || table_rows(table) > 0) {
        begin_paragraph(output);
        (output->format == FORMAT_TEXT ? print_text_table : print_markdown_table)(output->stream,
                                                                                  table);
    }
    table_free(table);
}

void output_sentences(struct output *output, const char *key, struct sentences *sentences)
{
    json_t *array =
        output->format == FORMAT_JSON ? array_member(current_section(output), key) : NULL;
    bool continues = output->last_key && strcmp(output->last_key, key) == 0;
    if (sentences->count > 0 && !continues && output_is_for_people(output)) {
        begin_paragraph(output);
        output->last_key = key;
    }
    for (size_t i = 0; i < sentences->count; i++) {
        const char *sentence = output_is_for_people(output) ? name_abbreviate(sentences->items[i])
                                                            : sentences->items[i];
        if (output->format == FORMAT_JSON) {
            json_array_append_new(array, json_string(sentence));
        } else if (output->format == FORMAT_MARKDOWN) {
            fputs("- ", output->stream);
            markdown_print(output->stream, sentence);
            fputc('\n', output->stream);
        } else {
            fprintf(output->format == FORMAT_CSV ? stderr : output->stream, "%s\n",
                    intern_printable(sentence));
        }
    }
    free(sentences->items);
    *sentences = (struct sentences){0};
}

static void set_quality_figures(struct output *output, struct measure measure)
{
    const struct profile *profile = measure.profile;
    json_t *dropped = json_object();
    for (size_t i = 0; i < profile->dropped.count; i++)
        json_object_set_new(dropped, profile->dropped.items[i].reason,
                            json_figure(profile->dropped.items[i].count));
    output_set(output, "error", json_figure(quality_error(measure)));
    output_set(output, "overhead", json_figure(measure.metric->overhead / profile->per));
    output_set(output, "unnamed_percent", json_figure(quality_unnamed_share(measure)));
    output_set(output, "dropped", dropped);
}

/* A note that holds for several tables stands under the first. */
static void drop_told(struct output *output, struct sentences *sentences)
{
    size_t kept = 0;
    for (size_t i = 0; i < sentences->count; i++) {
        uint32_t *told = id_map_slot(&output->told, (uintptr_t)sentences->items[i]);
        if (*told == NONE)
            sentences->items[kept++] = sentences->items[i];
        *told = 0;
    }
    sentences->count = kept;
}

void output_quality(struct output *output, struct measure measure)
{
    if (output->format == FORMAT_JSON)
        set_quality_figures(output, measure);
    struct sentences sentences = {.brief = output_is_for_people(output)};
    quality_describe(measure, &sentences);
    if (sentences.brief)
        drop_told(output, &sentences);
    output_sentences(output, "notes", &sentences);
}

void output_finish(struct output *output)
{
    if (output->document) {
        progress_clear();
        json_dumpf(output->document, output->stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        fputc('\n', output->stream);
    }
    id_map_free(&output->told);
    json_decref(output->document);
    output->document = output->section = NULL;
}
