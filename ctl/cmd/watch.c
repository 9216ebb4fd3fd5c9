#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cmd/input_flags.h"
#include "cmd/target_flags.h"
#include "model/amount.h"
#include "target/heap_rates.h"

#define SORT_CHOICES "allocs|bytes|live" /* in the order of enum rate_figure */
#define CLEAR_SCREEN "\033[H\033[J"

enum { LINES_BESIDE_ROWS = 6 };

static struct {
    double interval, count; /* a count of 0 means no end */
    enum rate_figure order;
} options = {.interval = 2e9};

static const struct range interval_range = {units_parse_duration, 50e6, 24 * 3600e9,
                                            "a time from 50ms to a day"};
static const struct range count_range = {units_parse_whole, 1, INFINITY, "a number above 0"};

static const struct flag watch_flags[] = {
    {.name = "interval",
     .value = "TIME",
     .help = "between looks, such as 500ms (default: 2s)",
     .number = &options.interval,
     .range = &interval_range},
    {.name = "count",
     .value = "N",
     .help = "stop after this many looks",
     .number = &options.count,
     .range = &count_range},
    {.name = "sort",
     .value = "WHAT",
     .choices = SORT_CHOICES,
     .help = "what to sort by",
     .choice = &options.order},
    {.name = "rows",
     .value = "ROWS",
     .help = "rows to show, 0 for all (default: what fits)",
     .given = &reading_options.has_rows,
     .number = &reading_options.rows,
     .range = &whole_range},
    {.name = "json", .help = "print each look as one line of JSON", .given = &reading_options.json},
    FLAG_FOCUS,
    FLAG_IGNORE,
    FLAG_BY,
    FLAG_ALLOC_FN,
    FLAG_RAW_FRAMES,
    {0},
};

struct watch {
    bool fills_screen;
    struct output output;
};

static int compare_rows(const void *left, const void *right, void *order)
{
    const struct rate_row *a = left;
    const struct rate_row *b = right;
    for (size_t i = 0; i < RATE_FIGURE_COUNT; i++) {
        size_t figure = (*(enum rate_figure *)order + i) % RATE_FIGURE_COUNT;
        if (a->figures[figure] != b->figures[figure])
            return a->figures[figure] > b->figures[figure] ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

/* Sorts the rows, and returns their sums. */
static struct rate_row fill_table(struct table *table, struct watch *watch,
                                  struct heap_rates *rates)
{
    struct rate_row sums = {0};
    struct rate_row *rows = rates->rows.items;
    size_t count = 0;
    for (size_t i = 0; i < rates->rows.count; i++) {
        const double *figures = rows[i].figures;
        for (size_t figure = 0; figure < RATE_FIGURE_COUNT; figure++)
            sums.figures[figure] += figures[figure];
        if (figures[RATE_ALLOCS] > 0 || figures[RATE_LIVE] > 0)
            rows[count++] = rows[i];
    }
    if (count)
        qsort_r(rows, count, sizeof(*rows), compare_rows, &options.order);
    table_column(table, "allocs_per_second", "allocs/s", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(table, "bytes_per_second", "bytes/s", COLUMN_AMOUNT, UNIT_BYTES);
    table_column(table, "live", "live", COLUMN_AMOUNT, UNIT_BYTES);
    table_column(table, "name", grouping_name(rates->selection->by), COLUMN_NAME, UNIT_COUNT);
    for (size_t i = 0, shown = output_limit(&watch->output, table, count); i < shown; i++) {
        for (size_t figure = 0; figure < RATE_FIGURE_COUNT; figure++)
            table_number(table, round(rows[i].figures[figure]));
        table_text(table, rows[i].name);
    }
    return sums;
}

static void print_json(const struct table *table, const double *sums,
                       const struct heap_rates *rates)
{
    json_t *notes = json_array();
    for (size_t i = 0; i < rates->notes.count; i++)
        json_array_append_new(notes, json_string(rates->notes.items[i]));
    json_auto_t *look =
        json_pack("{so so so so so}", "allocs_per_second", json_figure(round(sums[RATE_ALLOCS])),
                  "bytes_per_second", json_figure(round(sums[RATE_BYTES])), "live",
                  json_figure(round(sums[RATE_LIVE])), "rows", table_json(table), "notes", notes);
    json_dumpf(look, stdout, JSON_COMPACT);
    putchar('\n');
}

static void show(struct watch *watch, struct heap_rates *rates, const struct target *target)
{
    struct winsize window;
    size_t beside = LINES_BESIDE_ROWS + 2 * rates->notes.count;
    if (watch->fills_screen && !reading_options.has_rows &&
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0)
        watch->output.rows = window.ws_row > beside ? window.ws_row - beside : 1;
    CLEANUP(table_free) struct table table = {0};
    struct rate_row sums = fill_table(&table, watch, rates);
    if (watch->output.format == FORMAT_JSON) {
        print_json(&table, sums.figures, rates);
        return;
    }
    if (watch->fills_screen) {
        fputs(CLEAR_SCREEN, stdout);
        watch->output.started = false;
    }
    const struct agent *root = &target->agents.items[0];
    size_t others = target->agents.count - 1;
    AUTO_FREE char *title = xformat("%s (%d)%s: %s allocations/s, %s/s, %s live", root->name,
                                    root->pid, others ? intern_format(" and %zu more", others) : "",
                                    amount(round(sums.figures[RATE_ALLOCS]), UNIT_COUNT).text,
                                    amount(round(sums.figures[RATE_BYTES]), UNIT_BYTES).text,
                                    amount(sums.figures[RATE_LIVE], UNIT_BYTES).text);
    table.title = title;
    table.omitted = 0;
    output_table(&watch->output, &table);
    output_sentences(&watch->output, "notes", &rates->notes);
}

static int keep_watching(struct watch *watch, struct heap_rates *rates, struct target *target)
{
    for (long look = 1;; look++) {
        enum rates_result result = heap_rates_update(rates, target);
        if (result == RATES_ENDED)
            warning("process %d has ended", target->agents.items[0].pid);
        if (result != RATES_UPDATED)
            return result == RATES_ENDED && look > 1 ? STATUS_OK : STATUS_FAILED;
        show(watch, rates, target);
        if (fflush(stdout) != 0 || (double)look == options.count)
            return STATUS_OK;
        poll(NULL, 0, (int)(options.interval / 1e6));
        target_refresh(target);
    }
}

static int run_watch(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    struct watch watch = {.output = reading.output};
    watch.fills_screen = isatty(STDOUT_FILENO) && watch.output.format == FORMAT_TEXT;
    CLEANUP(target_free) struct target target = {0};
    int status = target_from_call(call, &target);
    if (status != STATUS_OK)
        return status;
    CLEANUP(heap_rates_free)
    struct heap_rates rates = {.selection = &reading.selection,
                               .symbolizer = symbolizer_new(NULL, NULL)};
    return keep_watching(&watch, &rates, &target);
}

COMMAND(watch) = {
    .name = "watch",
    .group = GROUP_SHOW,
    .summary = "Show a running process's top allocators, again and again",
    .details =
        "It ends no phase and writes nothing to the recording. Rates are since the previous\n"
        "look; the first look's are since the phase began. The heap tracker must be running.",
    .examples = "profctl watch -n redis-server\n"
                "profctl watch -p 812 --sort live --interval 10s\n"
                "profctl watch --count 1 --json",
    .flags = {target_flags, watch_flags},
    .run = run_watch,
};
