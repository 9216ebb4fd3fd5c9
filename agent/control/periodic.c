#include "control/periodic.h"

#include <inttypes.h>

#include "control/checkpoint_policy.h"
#include "control/commands.h"
#include "control/profilers.h"
#include "os/idleness.h"
#include "os/next.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "util/clock.h"
#include "util/settings.h"

#define SHORTEST_PERIOD (10 * MILLISECOND)
#define FIRST_DELAY (10 * MILLISECOND)
#define LIVE_CHECK_PERIOD (10 * MILLISECOND)

static uint64_t epoch, period, live_limit;
static uint64_t dump_due; /* 0 while not armed */
static bool above_limit;

void periodic_load(uint64_t inherited_epoch)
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

uint64_t periodic_epoch(void)
{
    return epoch;
}

/* An idle agent must not wake by itself: a seccomp filter that no hook saw may kill the program for
 * the thread's next system call. */
uint64_t periodic_first_delay(void)
{
    if (!profiler_sets().selected)
        return NEVER;
    return period || live_limit || !profilers_can_wait_for_first_tick() ? 0 : FIRST_DELAY;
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

static uint64_t dump_periodically(uint64_t now)
{
    if (!period || !profiler_sets().running) {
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

void periodic_catch_up(void)
{
    dump_periodically(clock_read(CLOCK_MONOTONIC));
}

/* Once for each rise: the heap has to fall to half the limit before the next. */
static uint64_t dump_at_live(uint64_t now)
{
    const struct backend *heap = BACKEND_WITH(read_levels);
    if (!live_limit || !heap || !profiler_sets().running)
        return NEVER;
    struct heap_levels levels = {0};
    heap->read_levels(&levels);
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

uint64_t periodic_run(void)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    uint64_t due = NEVER;
    /* After an attach, a new thread would not end a pause. */
    if (profiler_sets().running && profilers_can_checkpoint() && !agent_is_attached())
        idleness_update(now);
    else
        idleness_end_pause();
    for (int i = 0; i < BACKEND_COUNT; i++)
        due = earlier(due, backends[i]->tick ? backends[i]->tick(now) : NEVER);
    due = earlier(due, dump_periodically(now));
    due = earlier(due, dump_at_live(now));
    due = earlier(due, checkpoint_policy_run(now));
    now = clock_read(CLOCK_MONOTONIC);
    return due == NEVER ? NEVER : due > now ? due - now : 0;
}
