/* The timeline: what each thread and the memory did, moment by moment. docs/timeline.md has the
 * format of its parts.
 *
 * The control thread takes a reading at each tick. Readings grow rarer as the buckets grow wider,
 * and with the number of threads, which keeps their cost to a fraction of a percent of one CPU.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/idleness.h"
#include "output/gzip.h"
#include "output/note.h"
#include "profilers/backend.h"
#include "profilers/heap/heap.h"
#include "profilers/timeline/memory_series.h"
#include "profilers/timeline/resident_split.h"
#include "profilers/timeline/thread_events.h"
#include "profilers/timeline/thread_table.h"
#include "util/clock.h"
#include "util/settings.h"

/* Most children have run another program by their first reading, and are spared it. */
#define FIRST_READING (10 * MILLISECOND)
#define FIRST_WIDTH (20 * MILLISECOND)
#define USUAL_LONGEST_INTERVAL (160 * MILLISECOND)
#define INTERVAL_PER_THREAD (2 * MILLISECOND)

enum { FORMAT_VERSION = 1, MARKS_MAX = 1000 };
enum { BUCKETS_DEFAULT = 200, BUCKETS_MIN = 10, BUCKETS_MAX = 10000 };

static _Atomic bool running;
static bool has_span; /* there is something to save */
static struct grid grid = {.capacity = BUCKETS_DEFAULT};
static uint64_t epoch_offset; /* from CLOCK_MONOTONIC to CLOCK_REALTIME */
static uint64_t read_at, read_until, changed_at, longest_interval;
static uint64_t reading_due; /* 0 while not armed */
static bool is_put_off;      /* the next reading, since the program sleeps */
static struct text marks;
static size_t mark_count;

static void load(void)
{
    const char *value = setting(ENV_TIMELINE);
    if (!value)
        return;
    char *rest;
    unsigned long buckets = strtoul(value, &rest, 10);
    if (strcasecmp(value, "none") == 0)
        grid.capacity = 0;
    else if (!*rest && buckets >= BUCKETS_MIN && buckets <= BUCKETS_MAX)
        grid.capacity = buckets - buckets % 2;
    else
        note_aloud("%s must be \"none\" or a number of buckets from %d to %d; using %d",
                   ENV_TIMELINE, BUCKETS_MIN, BUCKETS_MAX, BUCKETS_DEFAULT);
}

static void end_span(void)
{
    rows_release();
    memory_series_release();
    text_free(&marks);
    mark_count = 0;
    has_span = false;
}

/* Only if the clock was set. The two readings jitter, which would make spans overlap. */
static void update_epoch_offset(void)
{
    uint64_t offset = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_MONOTONIC);
    if (offset > epoch_offset + FIRST_WIDTH || epoch_offset > offset + FIRST_WIDTH)
        epoch_offset = offset;
}

static bool begin_span(uint64_t start)
{
    end_span();
    grid.start = read_at = read_until = changed_at = start;
    /* Sampling is meant to be left on, and frequent readings would be a sixth of its cost. */
    grid.width =
        heap_is_sampling() && !setting(ENV_TIMELINE) ? USUAL_LONGEST_INTERVAL : FIRST_WIDTH;
    longest_interval = 0;
    update_epoch_offset();
    has_span = rows_begin(&grid) && memory_series_begin(&grid);
    return has_span;
}

static void coarsen(void)
{
    rows_coarsen();
    memory_series_coarsen();
    grid.width *= 2;
}

static void make_room(uint64_t now)
{
    while (now - grid.start >= grid.width * grid.capacity)
        coarsen();
}

/* The readings that were put off would have found nothing new. */
static void account_for_sleep(uint64_t until)
{
    memory_series_repeat(read_at, until);
    thread_table_sleep_until(until);
    read_at = until;
}

static void take_reading(bool thoroughly)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    make_room(now);
    if (is_put_off && now - read_at > grid.width && idleness_was_interrupted())
        account_for_sleep(now - FIRST_WIDTH);
    is_put_off = false;
    bool steady = memory_series_read(read_at, now);
    if (thoroughly)
        thread_table_settle();
    else if (!thread_table_read() || !steady)
        changed_at = now;
    if (now - read_at > longest_interval)
        longest_interval = now - read_at;
    read_at = now;
    read_until = clock_read(CLOCK_MONOTONIC);
}

static bool resume(bool forked)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (!has_span && !begin_span(now))
        return false;
    make_room(now);
    read_at = now;
    is_put_off = false;
    memory_series_start();
    running = true; /* first, so that no thread begins unseen and unannounced */
    running = thread_table_start(forked);
    return running;
}

static void halt(void)
{
    running = false;
    thread_table_stop();
    memory_series_stop();
}

static bool start(const struct options *options, struct failure *failure)
{
    (void)options;
    if (!grid.capacity || running)
        return true;
    return resume(false) || fail_with(failure, "there is no memory for the timeline");
}

static bool stop(struct span *span, struct failure *failure)
{
    (void)span;
    (void)failure;
    if (running) {
        take_reading(true);
        halt();
    }
    return true;
}

static void describe(const struct span *span, struct text *json)
{
    json_open(json, NULL, '{');
    json_integer(json, "version", FORMAT_VERSION);
    json_integer(json, "start", (int64_t)(grid.start + epoch_offset));
    json_integer(json, "duration", (int64_t)(read_until - grid.start));
    json_integer(json, "bucket", (int64_t)grid.width);
    json_integer(json, "longest_interval", (int64_t)longest_interval);
    memory_series_describe(json);
    rows_describe(json);
    json_open(json, "marks", '[');
    json_splice(json, &marks);
    json_close(json, ']');
    if (span->reason != SAVE_EXEC && span->reason != SAVE_CHECKPOINT)
        resident_describe(memory_series_missed_blocks(), json);
    json_close(json, '}');
}

static void describe_losses(struct text *details)
{
    struct thread_table_losses losses = thread_table_losses();
    size_t lost_marks = mark_count > MARKS_MAX ? mark_count - MARKS_MAX : 0;
    if (losses.threads || losses.events || lost_marks) {
        json_open(details, "dropped", '{');
        json_integer(details, "threads beyond the timeline's limit", (int64_t)losses.threads);
        json_integer(details, "thread starts and ends", (int64_t)losses.events);
        json_integer(details, "marks", (int64_t)lost_marks);
        json_close(details, '}');
    }
    if (losses.waits_unknown) {
        json_open(details, "notes", '[');
        json_string(details, NULL,
                    "/proc had no schedstat, so time waiting for a CPU counts as blocked.");
        json_close(details, ']');
    }
}

static bool write_part(struct span *span, const struct text *json, struct failure *failure)
{
    struct part part;
    if (json->failed)
        return fail_with(failure, "there is no memory to write the timeline");
    if (!part_open(&part, span, "timeline", RECORDING_TIMELINE_SUFFIX, 0, NULL, failure))
        return false;
    gzip_write(&part, json->data, json->length);
    rows_describe_names(&part.details);
    describe_losses(&part.details);
    return part_commit(&part, failure);
}

/* One bucket of one thread is a few numbers, for which the span's last line has room. */
static bool describe_in_end_line(const struct span *span)
{
    const struct row *row = rows_only();
    struct thread_table_losses losses = thread_table_losses();
    if (!span->is_short || !row || read_until - grid.start >= RECORDING_SHORT_TIMELINE_MAX ||
        mark_count || losses.events || losses.waits_unknown || setting(ENV_TIMELINE))
        return false;
    json_open(span->end_line, "timeline", '{');
    json_integer(span->end_line, "delay", (int64_t)(row->start + epoch_offset - span->start));
    row_describe_sums(row, span->end_line);
    memory_series_describe_first(span->end_line);
    json_close(span->end_line, '}');
    return true;
}

static bool save(struct span *span, struct failure *failure)
{
    if (!has_span)
        return true;
    /* The moment between a fork and its exec isn't worth a file. */
    if (span->reason == SAVE_EXEC && !mark_count &&
        clock_read(CLOCK_MONOTONIC) - grid.start < FIRST_WIDTH)
        return true;
    if (running)
        take_reading(true);
    if (describe_in_end_line(span))
        return true;
    struct text json = {0};
    describe(span, &json);
    bool written = write_part(span, &json, failure);
    text_free(&json);
    return written;
}

static void reset(bool saved)
{
    if (!running) {
        end_span();
        return;
    }
    if (!saved)
        take_reading(true);
    if (begin_span(read_at))
        thread_table_new_span();
    else
        halt();
}

static void after_fork(bool in_child)
{
    if (!in_child)
        return;
    bool was_running = running;
    reading_due = 0;
    thread_table_stop();
    memory_series_after_fork();
    thread_events_after_fork();
    end_span();
    running = false;
    if (was_running)
        resume(true);
}

/* Returns the time until the next reading. */
static uint64_t read_periodically(void)
{
    take_reading(false);
    uint64_t affordable = thread_table_count() * INTERVAL_PER_THREAD;
    while (grid.width < affordable)
        coarsen();
    uint64_t interval = grid.width;
    while (interval > USUAL_LONGEST_INTERVAL && interval / 2 >= affordable)
        interval /= 2;
    /* Waking is most of a reading's cost, so readings also thin out while nothing changes. */
    while (interval < USUAL_LONGEST_INTERVAL && 2 * interval <= read_at - changed_at &&
           !setting(ENV_TIMELINE))
        interval *= 2;
    /* A reading on a bucket's edge keeps a burst from spreading into its neighbour. */
    return interval - (read_until - grid.start) % interval;
}

static uint64_t tick(uint64_t now)
{
    if (!running) {
        reading_due = 0;
        return NEVER;
    }
    if (!reading_due)
        reading_due = read_at + FIRST_READING;
    if (now >= reading_due) {
        descriptor_hold_begin();
        reading_due = now + read_periodically();
        descriptor_hold_end();
    }
    uint64_t due = setting(ENV_TIMELINE) ? reading_due : idleness_put_off(reading_due);
    is_put_off |= due > reading_due;
    return due;
}

static void mark(const char *label)
{
    if (!running || ++mark_count > MARKS_MAX)
        return;
    json_open(&marks, NULL, '{');
    json_integer(&marks, "time", (int64_t)(clock_read(CLOCK_MONOTONIC) - grid.start));
    json_string(&marks, "label", label);
    json_close(&marks, '}');
}

static void thread_started(void)
{
    if (running)
        thread_events_post_started();
}

static void thread_ending(void)
{
    if (running)
        thread_events_post_ending();
}

const struct backend timeline_backend = {
    .name = "timeline",
    .kind = BACKEND_COMPANION,
    .start = start,
    .stop = stop,
    .save = save,
    .reset = reset,
    .load = load,
    .tick = tick,
    .mark = mark,
    .after_fork = after_fork,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
};
