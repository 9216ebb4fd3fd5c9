#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "write/listing.h"

enum { CONTEXT_LINES = 3, TAB_STOP = 8, SOURCE_SIZE_MAX = 64 << 20 };

struct source_file {
    char *data;
    VECTOR(const char *) lines; /* each ends in NUL */
};

void listing_add_cost_columns(const struct listing *listing)
{
    table_column(listing->table, "name", NULL, COLUMN_NAME, UNIT_COUNT);
    table_column(listing->table, "self", "self", COLUMN_AMOUNT, listing->measure.metric->unit);
    table_column(listing->table, "total", "total", COLUMN_AMOUNT, listing->measure.metric->unit);
}

void listing_add_cost(const struct listing *listing, const struct position_cost *cost)
{
    double none = listing->with_context ? NAN : 0;
    table_text(listing->table, listing->function->name);
    table_number(listing->table, cost && cost->self != 0 ? cost->self : none);
    table_number(listing->table, cost && cost->total != 0 ? cost->total : none);
}

static bool is_readable(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0 &&
           status->st_size <= SOURCE_SIZE_MAX && access(path, R_OK) == 0;
}

/* A profile can name any file, such as a key. The C++ library's headers have no extension. */
static bool is_source_code(const char *path)
{
    static const char extensions[] =
        " c h cc cp cpp cxx c++ hh hpp hxx h++ ipp tcc tpp inl inc def cppm ixx cu cuh s asm m mm "
        "rs go zig d nim swift f for f90 f95 f03 adb ads pas ml hs java kt scala cs js ts py pyx "
        "php rb lua pl y yy l ll ";
    AUTO_FREE char *real = realpath(path, NULL);
    const char *dot = real ? strrchr(basename(real), '.') : NULL;
    return dot ? strcasestr(extensions, intern_format(" %s ", dot + 1)) && !strchr(dot, ' ')
               : real && strstr(real, "/include/c++/");
}

/* Under the user's folder, ever shorter ends of the path are tried, and any file may be shown. */
const char *listing_find_source(const char *path, const char *source_folder, struct stat *status)
{
    for (const char *tail = path; source_folder && tail; tail = strchr(tail + 1, '/')) {
        const char *candidate = intern_format("%s/%s", source_folder, tail);
        if (is_readable(candidate, status) && (!strstr(tail, "../") || is_source_code(candidate)))
            return candidate;
    }
    return is_readable(path, status) && is_source_code(path)
               ? intern_format("%s%s", path[0] == '/' ? "" : "./", path)
               : NULL;
}

static struct source_file read_source(const struct listing *listing, const char *path)
{
    struct source_file source = {0};
    struct stat status;
    struct contents contents;
    const char *found = listing_find_source(path, listing->source_folder, &status);
    if (!found || contents_read(found, NULL, &contents) < 0) {
        sentences_add(listing->notes,
                      access(path, F_OK) == 0
                          ? "%s doesn't look like source code, so it is shown only from under "
                            "--source-dir DIR."
                          : "The source %s is not there; --source-dir DIR says where to look.",
                      path);
        return source;
    }
    time_t profile_time = symbolizer_profile_time(listing->symbolizer);
    if (profile_time && status.st_mtime > profile_time)
        sentences_add(listing->notes, "%s is newer than the profile, so its lines may have moved.",
                      found);
    source.data = contents.data;
    char *rest = source.data + (lines_of(found, source.data, &contents.size).next - source.data);
    while (rest && *rest)
        VECTOR_PUSH(source.lines, strsep(&rest, "\n"));
    return source;
}

static const char *without_tabs(const char *line)
{
    AUTO_FREE char *text = xcalloc(strlen(line) + 1, TAB_STOP);
    size_t length = 0;
    for (; *line; line++) {
        do
            text[length++] = *line == '\t' ? ' ' : *line;
        while (*line == '\t' && length % TAB_STOP != 0);
    }
    return intern(text);
}

static void add_row(const struct listing *listing, const struct position_cost *cost,
                    const char *file, uint64_t line, const char *text)
{
    listing_add_cost(listing, cost);
    table_text(listing->table, file);
    table_number(listing->table, line ? (double)line : NAN);
    table_text(listing->table, text);
}

static void add_line(const struct listing *listing, const struct source_file *source,
                     const struct position_cost *cost, const char *file, uint64_t line)
{
    if (line > 0 && line <= source->lines.count)
        add_row(listing, cost, file, line, without_tabs(source->lines.items[line - 1]));
    else if (cost)
        add_row(listing, cost, file, line, line ? "" : "(no line information)");
}

static void add_file(const struct listing *listing, const struct position_cost *costs, size_t count)
{
    const char *file = costs[0].file;
    struct source_file source = file[0] ? read_source(listing, file) : (struct source_file){0};
    uint64_t context = listing->with_context && source.lines.count > 0 ? CONTEXT_LINES : 0;
    if (listing->with_context && file[0])
        add_row(listing, NULL, file, 0, intern_format("%s:", file));
    uint64_t next = 0; /* the first line that has not been shown */
    for (size_t i = 0; i < count; i++) {
        uint64_t line = costs[i].line, first = line > context ? line - context : 0;
        if (context && i > 0 && first > next)
            add_row(listing, NULL, file, 0, "...");
        for (next = first > next ? first : next; next < line; next++)
            add_line(listing, &source, NULL, file, next);
        add_line(listing, &source, &costs[i], file, next++);
        for (; next <= line + context && (i + 1 == count || next < costs[i + 1].line); next++)
            add_line(listing, &source, NULL, file, next);
    }
    free(source.data);
    free(source.lines.items);
}

int listing_add_source(const struct listing *listing)
{
    if (listing->table->columns.count == 0) {
        listing_add_cost_columns(listing);
        table_column(listing->table, "file", NULL, COLUMN_TEXT, UNIT_COUNT);
        table_column(listing->table, "line", "line", COLUMN_ID, UNIT_COUNT);
        table_column(listing->table, "source", "source", COLUMN_CODE, UNIT_COUNT);
    }
    const struct position_cost *costs = listing->costs->items;
    for (size_t first = 0, end = 0; first < listing->costs->count; first = end) {
        while (end < listing->costs->count && costs[end].file == costs[first].file)
            end++;
        add_file(listing, costs + first, end - first);
        if (!costs[first].file[0])
            sentences_add(
                listing->notes,
                "Lines need debug information: build with -g, or install the debug package.");
    }
    return 0;
}
