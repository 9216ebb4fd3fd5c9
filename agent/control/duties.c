#include "control/duties.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/note.h"
#include "base/settings.h"
#include "control/commands.h"
#include "control/profilers.h"
#include "heap/heap.h"
#include "timeline/timeline.h"

/* Most children have run another program by their first reading, and are spared it. */
#define FIRST_READING (10 * MILLISECOND)
#define SHORTEST_PERIOD (10 * MILLISECOND)
#define LIVE_CHECK_PERIOD (10 * MILLISECOND)

static uint64_t epoch, period, live_limit;
static uint64_t reading_due, dump_due; /* 0 while not armed */
static bool above_limit;

void duties_load(uint64_t inherited_epoch)
{
    const char *every = setting(ENV_DUMP_EVERY), *at_live = setting(ENV_DUMP_AT_LIVE);
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    epoch = inherited_epoch && inherited_epoch < now ? inherited_epoch : now;
    if (every && (!parse_duration(every, &period) || period < SHORTEST_PERIOD)) {
        note_aloud(ENV_DUMP_EVERY ": ignoring \"%s\"; give a time from 10ms up, such as 10s",
                   every);
        period = 0;
    }
    if (at_live && (!parse_size(at_live, &live_limit) || live_limit == 0))
        note_aloud(ENV_DUMP_AT_LIVE ": ignoring \"%s\"; give a size, such as 2G", at_live);
}

uint64_t duties_epoch(void)
{
    return epoch;
}

void duties_after_fork(void)
{
    reading_due = 0;
}

static void dump(const char *variable, const char *label, uint64_t shared_moment)
{
    struct text line = {0};
    text_format(&line, "dump label=%s%%20%s", label, setting(variable));
    if (shared_moment)
        text_format(&line, " phase=every-%" PRIu64, shared_moment);
    if (!line.failed)
        command_run_unattended(line.data, variable);
    text_free(&line);
}

static uint64_t read_timeline(uint64_t now)
{
    if (!timeline_is_running()) {
        reading_due = 0;
        return NEVER;
    }
    if (!reading_due) {
        reading_due = now + FIRST_READING;
    } else if (now >= reading_due) {
        descriptor_hold_begin();
        uint64_t wait = timeline_tick();
        descriptor_hold_end();
        reading_due = wait ? now + wait : NEVER;
    }
    return reading_due;
}

static uint64_t dump_periodically(uint64_t now)
{
    if (!period || !profiler_sets.running) {
        dump_due = 0;
        return NEVER;
    }
    if (dump_due && now < dump_due)
        return dump_due;
    if (dump_due)
        dump(ENV_DUMP_EVERY, "every", dump_due);
    dump_due = epoch + ((clock_read(CLOCK_MONOTONIC) - epoch) / period + 1) * period;
    return dump_due;
}

/* Once for each rise: the heap has to fall to half the limit before the next. */
static uint64_t dump_at_live(uint64_t now)
{
    struct heap_levels levels;
    if (!live_limit || !(set_has(profiler_sets.running, HEAP)) || !heap_read_levels(&levels))
        return NEVER;
    if (levels.live_bytes >= live_limit && !above_limit) {
        above_limit = true;
        dump(ENV_DUMP_AT_LIVE, "live", 0);
    } else if (levels.live_bytes < live_limit / 2) {
        above_limit = false;
    }
    return now + LIVE_CHECK_PERIOD;
}

static uint64_t earlier(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

uint64_t duties_run(void)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    uint64_t due = read_timeline(now);
    due = earlier(due, dump_periodically(now));
    due = earlier(due, dump_at_live(now));
    now = clock_read(CLOCK_MONOTONIC);
    return due == NEVER ? NEVER : due > now ? due - now : 0;
}
