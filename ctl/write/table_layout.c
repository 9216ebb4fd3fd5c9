/* Tables for people: aligned text, and Markdown. A column with nothing in it is left out. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "model/names.h"
#include "write/table.h"

enum { WIDTH_WITHOUT_TERMINAL = 160, NAME_WIDTH_MIN = 30, MARKDOWN_NAME_WIDTH = 200, GAP = 2 };

/* What is shown: a row of titles, then the table's rows. */
struct layout {
    const struct table *table;
    size_t rows, columns;
    const char **texts;
    size_t *widths; /* 0 for a column that is left out */
};

static size_t width_of(const char *text)
{
    size_t width = 0;
    unsigned character;
    for (size_t left = strlen(text), size; left > 0; text += size, left -= size) {
        size = utf8_decode(text, left, &character);
        int cells = wcwidth((wchar_t)character);
        width += cells < 0 ? 1 : cells;
    }
    return width;
}

/* Gives up template arguments from the inside out, then parameters, then the middle. */
static const char *shorten(const char *name, size_t width)
{
    for (int depth = 2; depth >= 0 && width_of(name) > width; depth--)
        name = name_collapse(name, "<>", depth);
    if (width_of(name) > width)
        name = name_collapse(name, "()", 0);
    if (width_of(name) <= width)
        return name;
    size_t head = (width - 3) / 3, tail = strlen(name) - (width - 3 - head);
    while (head > 0 && (name[head] & 0xc0) == 0x80)
        head--;
    while ((name[tail] & 0xc0) == 0x80)
        tail++;
    return intern_format("%.*s...%s", (int)head, name, name + tail);
}

static bool is_text(const struct column *column)
{
    return column->kind == COLUMN_TEXT || column->kind == COLUMN_NAME ||
           column->kind == COLUMN_CODE || column->kind == COLUMN_FLAG;
}

static void measure_column(struct layout *layout, size_t c)
{
    size_t width = 0;
    for (size_t r = layout->rows; r-- > 0 && (r > 0 || width > 0);) {
        size_t own = width_of(layout->texts[r * layout->columns + c]);
        width = own > width ? own : width;
    }
    layout->widths[c] = width;
}

static struct layout lay_out(const struct table *table)
{
    struct layout layout = {table, table_rows(table) + 1, table->columns.count, NULL, NULL};
    layout.texts = xcalloc(layout.rows * layout.columns, sizeof(*layout.texts));
    layout.widths = xcalloc(layout.columns, sizeof(*layout.widths));
    for (size_t c = 0; c < layout.columns; c++) {
        const struct column *column = &table->columns.items[c];
        if (!column->title)
            continue;
        layout.texts[c] = intern_printable(column->kind == COLUMN_FLAG ? "" : column->title);
        for (size_t r = 1; r < layout.rows; r++)
            layout.texts[r * layout.columns + c] =
                cell_display(column, &table->cells.items[(r - 1) * layout.columns + c]);
        measure_column(&layout, c);
    }
    return layout;
}

static void layout_free(struct layout *layout)
{
    free(layout->texts);
    free(layout->widths);
}

static void shorten_column(struct layout *layout, size_t c, size_t width)
{
    for (size_t r = 1; r < layout->rows; r++) {
        const char **text = &layout->texts[r * layout->columns + c];
        *text = shorten(*text, width);
    }
    measure_column(layout, c);
}

size_t terminal_width(FILE *stream)
{
    const char *columns = getenv("COLUMNS");
    long wanted = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (wanted > 0)
        return wanted;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                        : WIDTH_WITHOUT_TERMINAL;
}

/* Each column of names gives up what the line is still too long by. */
static void fit(struct layout *layout, size_t width)
{
    for (size_t c = layout->columns; c-- > 0;) {
        size_t used = 0;
        for (size_t other = 0; other < layout->columns; other++)
            used += other != c && layout->widths[other] ? layout->widths[other] + GAP : 0;
        if (layout->widths[c] && layout->table->columns.items[c].kind == COLUMN_NAME)
            shorten_column(layout, c,
                           used + NAME_WIDTH_MIN < width ? width - used : NAME_WIDTH_MIN);
    }
}

void table_print_text(FILE *stream, const struct table *table)
{
    CLEANUP(layout_free) struct layout layout = lay_out(table);
    fit(&layout, terminal_width(stream));
    for (size_t r = 0; r < layout.rows && layout.rows > 1; r++) {
        size_t owed = 0; /* blanks, printed only if something follows them */
        for (size_t c = 0; c < layout.columns; c++) {
            if (layout.widths[c] == 0)
                continue;
            const char *text = layout.texts[r * layout.columns + c];
            size_t padding = layout.widths[c] - width_of(text);
            bool to_the_left = is_text(&table->columns.items[c]);
            owed += to_the_left ? 0 : padding;
            if (text[0])
                fprintf(stream, "%*s%s", (int)owed, "", text);
            owed = (text[0] ? 0 : owed) + (to_the_left ? padding : 0) + GAP;
        }
        fputc('\n', stream);
    }
}

void markdown_print(FILE *stream, const char *text)
{
    for (text = intern_printable(text); *text; text++)
        fprintf(stream, strchr("\\`*_[]<>|&~$", *text) ? "\\%c" : "%c", *text);
}

/* In a table, "|" ends a cell even within a code span. What a span cannot hold is escaped as text.
 */
static void print_code(FILE *stream, const char *text)
{
    if (strchr(text, '`') || strstr(text, "\\|") || text[strlen(text) - 1] == '\\') {
        markdown_print(stream, text);
        return;
    }
    fputc('`', stream);
    for (; *text; text++)
        fprintf(stream, *text == '|' ? "\\%c" : "%c", *text);
    fputc('`', stream);
}

static void print_markdown_row(FILE *stream, const struct layout *layout, size_t r)
{
    for (size_t c = 0; c < layout->columns; c++) {
        if (layout->widths[c] == 0)
            continue;
        const char *text = layout->texts[r * layout->columns + c];
        fputs("| ", stream);
        enum column_kind kind = layout->table->columns.items[c].kind;
        if (r > 0 && text[0] && (kind == COLUMN_NAME || kind == COLUMN_CODE))
            print_code(stream, kind == COLUMN_NAME ? shorten(text, MARKDOWN_NAME_WIDTH) : text);
        else
            markdown_print(stream, text);
        fputc(' ', stream);
    }
    fputs("|\n", stream);
}

void table_print_markdown(FILE *stream, const struct table *table)
{
    CLEANUP(layout_free) struct layout layout = lay_out(table);
    if (layout.rows == 1)
        return;
    print_markdown_row(stream, &layout, 0);
    for (size_t c = 0; c < layout.columns; c++)
        if (layout.widths[c] > 0)
            fputs(is_text(&table->columns.items[c]) ? "| --- " : "| ---: ", stream);
    fputs("|\n", stream);
    for (size_t r = 1; r < layout.rows; r++)
        print_markdown_row(stream, &layout, r);
}
