#include "write/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/names.h"

void table_column(struct table *table, const char *key, const char *title, enum column_kind kind,
                  enum unit unit)
{
    VECTOR_PUSH(table->columns, (struct column){key, title, kind, unit});
}

void table_text(struct table *table, const char *text)
{
    VECTOR_PUSH(table->cells, (struct cell){intern(text), NAN});
}

void table_number(struct table *table, double number)
{
    VECTOR_PUSH(table->cells, (struct cell){NULL, number});
}

void table_share(struct table *table, double part, double whole)
{
    table_number(table, whole != 0 ? round(1e6 * part / whole) / 1e4 : NAN);
}

size_t table_rows(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

void table_free(struct table *table)
{
    free(table->columns.items);
    free(table->cells.items);
    *table = (struct table){0};
}

const char *cell_display(const struct column *column, const struct cell *cell)
{
    if (cell->text && column->kind != COLUMN_CODE)
        return intern_printable(name_abbreviate(cell->text));
    if (cell->text || isnan(cell->number))
        return intern_printable(cell->text);
    switch (column->kind) {
    case COLUMN_CHANGE:
        return intern(amount_signed(cell->number, column->unit).text);
    case COLUMN_DECIMAL:
        return intern_format("%.3f", cell->number);
    case COLUMN_ID:
        return intern_format("%.0f", cell->number);
    case COLUMN_SHARE:
        return intern_format("%.1f%%", cell->number);
    case COLUMN_FLAG:
        return intern(cell->number != 0 ? column->title : "");
    default:
        return intern(amount(cell->number, column->unit).text);
    }
}

static void set_member(json_t *row, const struct column *column, const struct cell *cell)
{
    const char *key = column->key, *dot = strchr(key, '.');
    if (dot) {
        const char *outer = intern_span(key, dot - key);
        if (!json_object_get(row, outer))
            json_object_set_new(row, outer, json_object());
        if (!cell->text && isnan(cell->number))
            return;
        row = json_object_get(row, outer);
        key = dot + 1;
    }
    json_object_set_new(row, key,
                        cell->text                    ? json_string(cell->text)
                        : column->kind == COLUMN_FLAG ? json_boolean(cell->number != 0)
                                                      : json_figure(cell->number));
}

json_t *table_json(const struct table *table)
{
    json_t *rows = json_array();
    const struct cell *cell = table->cells.items;
    for (size_t r = 0; r < table_rows(table); r++) {
        json_t *row = json_object();
        for (size_t c = 0; c < table->columns.count; c++, cell++)
            if (table->columns.items[c].key)
                set_member(row, &table->columns.items[c], cell);
        json_array_append_new(rows, row);
    }
    return rows;
}

/* A spreadsheet would run a cell that starts like a formula. */
static void print_csv_text(FILE *stream, const char *text)
{
    text = intern_printable(text);
    bool is_formula = text[0] && strchr("=+-@", text[0]);
    if (!is_formula && !strpbrk(text, ",\";")) {
        fputs(text, stream);
        return;
    }
    fputs(is_formula ? "\"'" : "\"", stream);
    for (; *text; text++)
        fprintf(stream, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', stream);
}

static void print_csv_header(FILE *stream, const struct table *table, bool has_metric,
                             const char **previous)
{
    const char *header = "";
    for (size_t c = 0; c < table->columns.count; c++)
        header = intern_format("%s,%s", header, intern(table->columns.items[c].key));
    if (header == *previous)
        return;
    const char *separator = *previous ? "\n" : "";
    *previous = header;
    for (size_t c = 0; c < table->columns.count; c++) {
        if (table->columns.items[c].key) {
            fputs(separator, stream);
            print_csv_text(stream, table->columns.items[c].key);
            separator = ",";
        }
    }
    fputs(has_metric ? ",metric\n" : "\n", stream);
}

void table_print_csv(FILE *stream, const struct table *table, const char *metric,
                     const char **csv_header)
{
    print_csv_header(stream, table, metric != NULL, csv_header);
    const struct cell *cell = table->cells.items;
    for (size_t r = 0; r < table_rows(table); r++) {
        const char *separator = "";
        for (size_t c = 0; c < table->columns.count; c++, cell++) {
            if (!table->columns.items[c].key)
                continue;
            fputs(separator, stream);
            separator = ",";
            if (cell->text)
                print_csv_text(stream, cell->text);
            else if (table->columns.items[c].kind == COLUMN_FLAG)
                fputs(cell->number != 0 ? "true" : "false", stream);
            else if (!isnan(cell->number))
                fprintf(stream, cell->number == floor(cell->number) ? "%.0f" : "%.15g",
                        cell->number);
        }
        if (metric) {
            fputc(',', stream);
            print_csv_text(stream, metric);
        }
        fputc('\n', stream);
    }
}
