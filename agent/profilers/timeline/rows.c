#include "profilers/timeline/rows.h"

#include <sys/param.h>

#include "util/pages.h"

enum { SERIES_PER_ROW = 3, SHARED = 0, PERCENT = 100 };

static const struct grid *grid;
static struct row *rows; /* ROWS_MAX + 1, followed by their series */
static size_t row_count, mapped;

static struct row *clear_row(size_t index)
{
    double *series = (double *)(rows + ROWS_MAX + 1) + index * SERIES_PER_ROW * grid->capacity;
    rows[index] = (struct row){
        .alive_series = series,
        .running_series = series + grid->capacity,
        .waiting_series = series + 2 * grid->capacity,
    };
    return &rows[index];
}

bool rows_begin(const struct grid *new_grid)
{
    rows_release();
    grid = new_grid;
    mapped = (ROWS_MAX + 1) * (sizeof(*rows) + SERIES_PER_ROW * grid->capacity * sizeof(double));
    rows = pages_map(mapped);
    if (!rows)
        return false;
    clear_row(SHARED)->start = UINT64_MAX;
    row_count = 1;
    return true;
}

void rows_release(void)
{
    pages_unmap(rows, mapped);
    rows = NULL;
    row_count = 0;
}

/* SHARED if none has ended. */
static size_t shortest_ended(void)
{
    size_t shortest = SHARED;
    for (size_t i = 1; i < row_count; i++)
        if (rows[i].ended && (shortest == SHARED || rows[i].alive < rows[shortest].alive))
            shortest = i;
    return shortest;
}

static void move_series(const struct row *row, double *from, double *to)
{
    size_t last = grid_bucket(grid, row->end);
    for (size_t i = grid_bucket(grid, row->start); i <= last; i++) {
        to[i] += from[i];
        from[i] = 0;
    }
}

static struct row *share(uint64_t threads, uint64_t start, uint64_t end)
{
    struct row *shared = &rows[SHARED];
    shared->threads += threads;
    if (start < shared->start)
        shared->start = start;
    if (end > shared->end)
        shared->end = end;
    return shared;
}

static void give_up(struct row *row)
{
    struct row *shared = share(row->threads, row->start, row->end);
    shared->alive += row->alive;
    shared->running += row->running;
    shared->waiting += row->waiting;
    shared->system += row->system;
    move_series(row, row->alive_series, shared->alive_series);
    move_series(row, row->running_series, shared->running_series);
    move_series(row, row->waiting_series, shared->waiting_series);
}

struct row *rows_add(pid_t tid, uint64_t start, bool started)
{
    /* After a stop and a start, a thread carries on in its row. */
    for (struct row *row = rows + 1; !started && row < rows + row_count; row++)
        if (row->tid == tid && !row->ended)
            return row;
    if (start < grid->start)
        start = grid->start;
    size_t index = row_count <= ROWS_MAX ? row_count++ : shortest_ended();
    if (index == SHARED)
        return share(1, start, start);
    if (rows[index].ended)
        give_up(&rows[index]);
    struct row *row = clear_row(index);
    row->tid = tid;
    row->threads = 1;
    row->start = row->end = start;
    row->started = started;
    return row;
}

static void backdate(struct row *row, double *series, uint64_t before, double amount)
{
    for (size_t i = grid_bucket(grid, before) + 1; i-- > 0 && amount > 0;) {
        double room = row->alive_series[i] - row->running_series[i] - row->waiting_series[i];
        if (room > 0) {
            series[i] += room < amount ? room : amount;
            amount -= room;
        }
    }
}

void row_account(struct row *row, uint64_t from, uint64_t to, uint64_t running, uint64_t waiting)
{
    if (from < grid->start)
        from = grid->start;
    if (to < from)
        to = from;
    uint64_t running_now = MIN(running, to - from);
    uint64_t waiting_now = MIN(waiting, to - from - running_now);
    series_spread(grid, row->alive_series, from, to, (double)(to - from));
    series_spread(grid, row->running_series, from, to, (double)running_now);
    series_spread(grid, row->waiting_series, from, to, (double)waiting_now);
    backdate(row, row->running_series, from, (double)(running - running_now));
    backdate(row, row->waiting_series, from, (double)(waiting - waiting_now));
    row->alive += to - from;
    row->running += running;
    row->waiting += waiting;
    if (to > row->end)
        row->end = to;
}

void row_note_block(struct row *row, struct block block)
{
    size_t place = 0;
    while (place < BLOCKS_KEPT - 1 && row->blocks[place].start != block.start)
        place++;
    if (row->blocks[place].start != block.start && row->blocks[place].duration >= block.duration)
        return;
    for (; place > 0 && row->blocks[place - 1].duration < block.duration; place--)
        row->blocks[place] = row->blocks[place - 1];
    row->blocks[place] = block;
}

void row_discard(struct row *row)
{
    if (row->tid)
        row->threads = 0;
}

void rows_coarsen(void)
{
    for (struct row *row = rows; row < rows + row_count; row++) {
        series_coarsen(grid, row->alive_series, SERIES_AMOUNT);
        series_coarsen(grid, row->running_series, SERIES_AMOUNT);
        series_coarsen(grid, row->waiting_series, SERIES_AMOUNT);
    }
}

static void describe_blocks(const struct row *row, struct text *json)
{
    json_open(json, "blocks", '[');
    for (const struct block *block = row->blocks; block < row->blocks + BLOCKS_KEPT; block++) {
        if (!block->duration)
            continue;
        json_open(json, NULL, '{');
        json_integer(json, "start", (int64_t)(block->start - grid->start));
        json_integer(json, "duration", (int64_t)block->duration);
        json_close(json, '}');
    }
    json_close(json, ']');
}

struct times {
    int64_t user, system, waiting, blocked;
};

/* A wait that began before the span can exceed what is left of the thread's time in it. */
static struct times times_of(const struct row *row)
{
    int64_t alive = (int64_t)row->alive, running = MIN((int64_t)row->running, alive);
    int64_t waiting = MIN((int64_t)row->waiting, alive - running);
    int64_t system = MIN((int64_t)row->system, running);
    return (struct times){running - system, system, waiting, alive - running - waiting};
}

const struct row *rows_only(void)
{
    return row_count == 2 && !rows[SHARED].threads && rows[1].threads ? &rows[1] : NULL;
}

void row_describe_sums(const struct row *row, struct text *json)
{
    struct times times = times_of(row);
    json_integer(json, "tid", row->tid);
    json_string(json, "name", row->name);
    json_integer(json, "duration", (int64_t)row->alive);
    json_unless_zero(json, "user", times.user);
    json_unless_zero(json, "system", times.system);
    json_unless_zero(json, "waiting", times.waiting);
}

static void describe_row(const struct row *row, struct text *json)
{
    struct times times = times_of(row);
    json_open(json, NULL, '{');
    json_integer(json, "tid", row->tid);
    json_integer(json, "count", (int64_t)row->threads);
    json_string(json, "name", row->name);
    json_integer(json, "start", (int64_t)(row->start - grid->start));
    json_integer(json, "end", (int64_t)(row->end - grid->start));
    json_boolean(json, "started", row->started);
    json_boolean(json, "ended", row->ended);
    json_integer(json, "user", times.user);
    json_integer(json, "system", times.system);
    json_integer(json, "waiting", times.waiting);
    json_integer(json, "blocked", times.blocked);
    if (row->tid)
        describe_blocks(row, json);
    json_open(json, "series", '{');
    series_describe(grid, row->alive_series, grid->width / PERCENT, "alive", json);
    series_describe(grid, row->running_series, grid->width / PERCENT, "running", json);
    series_describe(grid, row->waiting_series, grid->width / PERCENT, "waiting", json);
    json_close(json, '}');
    json_close(json, '}');
}

void rows_describe(struct text *json)
{
    json_open(json, "threads", '[');
    for (const struct row *row = rows; row < rows + row_count; row++)
        if (row->threads)
            describe_row(row, json);
    json_close(json, ']');
}

void rows_describe_names(struct text *json)
{
    json_open(json, "threads", '[');
    for (const struct row *row = rows + 1; row < rows + row_count; row++) {
        if (!row->threads)
            continue;
        json_open(json, NULL, '{');
        json_integer(json, "tid", row->tid);
        json_string(json, "name", row->name);
        json_close(json, '}');
    }
    json_close(json, ']');
}
