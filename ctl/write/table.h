/* Tables, and their four formats.
 *
 * A command describes columns, appends cells row by row, and hands the table to an output. Text,
 * Markdown and CSV are printed at once. JSON is gathered into one object, printed at the end.
 * Whatever a cell holds stays text: terminal escapes, Markdown and formulas are defused.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/quality.h"
#include "model/amount.h"

enum format { FORMAT_TEXT, FORMAT_MARKDOWN, FORMAT_JSON, FORMAT_CSV };

enum column_kind {
    COLUMN_TEXT,
    COLUMN_NAME,    /* code: shortened to fit a terminal */
    COLUMN_CODE,    /* code that is never shortened */
    COLUMN_AMOUNT,  /* a figure in the column's unit */
    COLUMN_CHANGE,  /* the same, with a sign */
    COLUMN_DECIMAL, /* a figure with three decimals */
    COLUMN_ID,      /* a whole number that counts nothing, such as a line's */
    COLUMN_SHARE,   /* a percentage */
    COLUMN_FLAG,    /* true or false; for people, its title or nothing */
};

struct column {
    const char *key;   /* in JSON and CSV; NULL leaves it out there */
    const char *title; /* in text and Markdown; NULL leaves it out there */
    enum column_kind kind;
    enum unit unit;
};

struct cell {
    const char *text;
    double number; /* NAN for an empty cell */
};

/* Zero it, then set the key and the title. Strings must outlive it; interned ones do. */
struct table {
    const char *key;   /* of the array of rows in JSON */
    const char *title; /* or NULL */
    VECTOR(struct column) columns;
    VECTOR(struct cell) cells;
    size_t omitted; /* rows left out for -n */
};

void table_column(struct table *table, const char *key, const char *title, enum column_kind kind,
                  enum unit unit);
void table_text(struct table *table, const char *text);
void table_number(struct table *table, double number);
void table_share(struct table *table, double part, double whole);
size_t table_rows(const struct table *table);
void table_free(struct table *table);

/* The rows as an array of objects. A key "a.b" makes the member b of an object a. */
json_t *table_json(const struct table *table);

/* Print the rows in one format. `csv_header` is the last one printed, and is not repeated. */
void table_print_text(FILE *stream, const struct table *table);
void table_print_markdown(FILE *stream, const struct table *table);
void table_print_csv(FILE *stream, const struct table *table, const char *metric,
                     const char **csv_header);

/* From $COLUMNS or the terminal; 160 without either. */
size_t terminal_width(FILE *stream);

/* Prints text so that Markdown shows it as it is. */
void markdown_print(FILE *stream, const char *text);

/* A cell as people read it; interned and printable. */
const char *cell_display(const struct column *column, const struct cell *cell) NEVER_NULL;

/* Zero it, then set the stream, the format and the rows. */
struct output {
    FILE *stream;
    enum format format;
    size_t rows; /* how many a table should have at most */
    json_t *document, *section;
    const char *metric, *csv_header;
    const char *last_key; /* of the last sentences, if nothing has followed them */
    struct id_map told;   /* the notes that people have been shown */
    bool started;
};

/* Begins what is said about one metric, and gives JSON its "metric", "unit" and "total". The first
 * section is the JSON document itself, and later ones go into its array "others". */
void output_section(struct output *output, struct measure measure);

/* Sets a member of the JSON section, and takes the reference. Other formats ignore it. */
void output_set(struct output *output, const char *key, json_t *value);

/* Writes the table, and frees it. */
void output_table(struct output *output, struct table *table);

/* Sets a member of a row of the JSON table `key`, and takes the reference. */
void output_set_in_row(struct output *output, const char *key, size_t row, const char *member,
                       json_t *value);

/* Writes sentences, and frees them. In JSON they join the section's array `key`; beside CSV they
 * go to standard error. */
void output_sentences(struct output *output, const char *key, struct sentences *sentences);

/* Writes quality_describe()'s sentences as "notes", and for JSON their figures too. */
void output_quality(struct output *output, struct measure measure);

/* How many of `count` rows to show. Records the rest as the table's omitted ones. */
size_t output_limit(const struct output *output, struct table *table, size_t count);

/* Prints the JSON document, if there is one, and frees it. */
void output_finish(struct output *output);

static inline bool output_is_for_people(const struct output *output)
{
    return output->format == FORMAT_TEXT || output->format == FORMAT_MARKDOWN;
}
