#include "profilers/timeline/memory_series.h"

#include "os/descriptor.h"
#include "os/proc.h"
#include "profilers/heap/heap.h"
#include "protocol.h"
#include "util/pages.h"
#include "util/settings.h"

enum curve { ALLOCS, BYTES, LIVE, RESIDENT, CURVE_COUNT };

static const struct {
    const char *key;
    enum series_kind kind;
} curves[CURVE_COUNT] = {
    [ALLOCS] = {"allocs", SERIES_AMOUNT},
    [BYTES] = {"bytes", SERIES_AMOUNT},
    [LIVE] = {"live", SERIES_LEVEL},
    [RESIDENT] = {"resident", SERIES_LEVEL},
};

static const struct grid *grid;
static double *values;
static int statm = -1;
static struct heap_levels previous;
static uint64_t previous_resident;
static bool missed_blocks;

static double *series(enum curve curve)
{
    return values + curve * grid->capacity;
}

bool memory_series_begin(const struct grid *new_grid)
{
    memory_series_release();
    grid = new_grid;
    values = pages_map(CURVE_COUNT * grid->capacity * sizeof(*values));
    return values;
}

void memory_series_release(void)
{
    if (values)
        pages_unmap(values, CURVE_COUNT * grid->capacity * sizeof(*values));
    values = NULL;
}

void memory_series_start(void)
{
    if (!heap_read_levels(&previous) || !setting(ENV_START))
        missed_blocks = true;
}

void memory_series_stop(void)
{
    descriptor_close(&statm);
    missed_blocks = true;
}

/* The child has its parent's heap, but counts only its own blocks. */
void memory_series_after_fork(void)
{
    descriptor_close(&statm);
    previous = (struct heap_levels){0};
    missed_blocks |= values != NULL;
}

static double growth(uint64_t before, uint64_t after)
{
    return after > before ? (double)(after - before) : 0;
}

static bool is_near(uint64_t before, uint64_t after)
{
    return growth(before, after) + growth(after, before) <= (double)before / 32;
}

bool memory_series_read(uint64_t from, uint64_t now)
{
    uint64_t resident = proc_resident(&statm);
    bool steady = is_near(previous_resident, resident);
    previous_resident = resident;
    series_raise(grid, series(RESIDENT), from, now, (double)resident);
    struct heap_levels heap;
    if (!heap_read_levels(&heap)) {
        missed_blocks = true;
        return steady;
    }
    series_spread(grid, series(ALLOCS), from, now, growth(previous.allocs, heap.allocs));
    series_spread(grid, series(BYTES), from, now, growth(previous.bytes, heap.bytes));
    series_raise(grid, series(LIVE), from, now, (double)heap.live_bytes);
    steady &= is_near(previous.live_bytes, heap.live_bytes);
    previous = heap;
    return steady;
}

void memory_series_repeat(uint64_t from, uint64_t until)
{
    series_raise(grid, series(RESIDENT), from, until, (double)previous_resident);
    series_raise(grid, series(LIVE), from, until, (double)previous.live_bytes);
}

void memory_series_coarsen(void)
{
    for (enum curve curve = 0; curve < CURVE_COUNT; curve++)
        series_coarsen(grid, series(curve), curves[curve].kind);
}

void memory_series_describe(struct text *json)
{
    json_open(json, "series", '{');
    for (enum curve curve = 0; curve < CURVE_COUNT; curve++)
        series_describe(grid, series(curve), 0, curves[curve].key, json);
    json_close(json, '}');
}

void memory_series_describe_first(struct text *json)
{
    for (enum curve curve = 0; curve < CURVE_COUNT; curve++)
        json_unless_zero(json, curves[curve].key, (int64_t)series(curve)[0]);
}

bool memory_series_missed_blocks(void)
{
    return missed_blocks;
}
