#include "profilers/heap/snapshot.h"

#include <string.h>

#include "profilers/heap/foreign_frees.h"
#include "profilers/heap/thread_state.h"
#include "unwind/stacks.h"
#include "util/pages.h"

#define RACY(counter) (*(const volatile __typeof__(counter) *)&(counter))

const struct pprof_type metric_names[METRIC_COUNT] = {
    [METRIC_ALLOCS] = {"allocs", "count"},
    [METRIC_BYTES] = {"bytes", "bytes"},
    [METRIC_TEMPORARY] = {"temporary", "count"},
    [METRIC_LIVE] = {"live", "bytes"},
    [METRIC_LIVE_BLOCKS] = {"live-blocks", "count"},
    [METRIC_PEAK] = {"peak", "bytes"},
    [METRIC_REGROWN] = {"regrown", "count"},
    [METRIC_REGROWN_FROM] = {"regrown-from", "bytes"},
    [METRIC_REGROWN_TO] = {"regrown-to", "bytes"},
    [METRIC_LOST] = {"lost", "bytes"},
    [METRIC_MAPPED] = {"mapped", "bytes"},
    [METRIC_POOL_ALLOCS] = {"pool-allocs", "count"},
    [METRIC_POOL_BYTES] = {"pool-bytes", "bytes"},
};

/* Sites from here on have nothing in `before_span`, and reading it would only cause page faults. */
static uint32_t earlier_spans_end;

/* The peak of a span that was about to end. It is still that span's if the dump fails. */
static struct saved_peak {
    uint64_t *held; /* by site, from the first */
    size_t count;
    int64_t level;
} saved_peak;

/* How high a spike was that came while the sites were being copied, for this span and the next. */
static int64_t missed_peak, next_missed_peak;

struct seen_site {
    struct site_counts counts;
    struct weight live;
};

static READS_RACILY int64_t unsettled(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < heap_threads_count(); i++)
        sum += level_unsettled(&heap_threads_at(i)->share);
    return sum;
}

int64_t snapshot_level(void)
{
    return level_settled() + unsettled();
}

static READS_RACILY struct site_counts counts_of(uint32_t id)
{
    const struct site *site = site_at(id);
    struct site_counts counts = {.temporary = RACY(site->temporary)};
    counts.allocated.blocks = RACY(site->allocated.blocks);
    counts.allocated.bytes = RACY(site->allocated.bytes);
    if (RACY(site_identity(id)->has_regrowth))
        counts.regrowth = site_chunk(id)->regrowth[id % SITE_CHUNK];
    return counts;
}

static uint64_t at_least_zero(uint64_t difference)
{
    return (int64_t)difference < 0 ? 0 : difference;
}

/* Frees are read before allocations, so that a busy site can't seem to hold less than nothing. */
static READS_RACILY struct seen_site read_site(const struct snapshot *snapshot, uint32_t id,
                                               uint64_t *peak)
{
    const struct site *site = site_at(id);
    struct foreign_total foreign = foreign_frees_read(id, snapshot->peak);
    struct weight freed = {RACY(site->freed.blocks), RACY(site->freed.bytes)};
    struct site_counts now = counts_of(id);
    uint64_t held = now.allocated.bytes - freed.bytes;
    uint64_t held_at_peak = has_changed_since(snapshot->peak, RACY(site->peak_number))
                                ? (uint64_t)RACY(site->held_at_peak)
                                : held;
    *peak = at_least_zero(held_at_peak - foreign.bytes_at_peak);
    return (struct seen_site){
        now,
        {at_least_zero(now.allocated.blocks - freed.blocks - foreign.freed.blocks),
         at_least_zero(held - foreign.freed.bytes)}};
}

/* Returns whether any value isn't 0. */
static bool fill_values(uint32_t id, struct seen_site seen, uint64_t peak,
                        uint64_t values[METRIC_COUNT])
{
    struct site_counts now = seen.counts, before = {0};
    if (id < earlier_spans_end && now.allocated.blocks)
        before = site_chunk(id)->before_span[id % SITE_CHUNK];
    static const uint64_t zeros[METRIC_COUNT]; /* memset would become a slow `rep stos` */
    memcpy(values, zeros, sizeof(zeros));
    enum site_kind kind = site_identity(id)->kind;
    if (kind == SITE_MAPPING)
        return (values[METRIC_MAPPED] = seen.live.bytes) != 0;
    uint64_t *allocs = &values[kind == SITE_POOL ? METRIC_POOL_ALLOCS : METRIC_ALLOCS];
    *allocs = now.allocated.blocks - before.allocated.blocks;
    values[kind == SITE_POOL ? METRIC_POOL_BYTES : METRIC_BYTES] =
        now.allocated.bytes - before.allocated.bytes;
    if (kind == SITE_POOL)
        return *allocs != 0;
    values[METRIC_TEMPORARY] = now.temporary - before.temporary;
    values[METRIC_LIVE] = seen.live.bytes;
    values[METRIC_LIVE_BLOCKS] = seen.live.blocks;
    values[METRIC_PEAK] = peak;
    values[METRIC_REGROWN] = now.regrowth.count - before.regrowth.count;
    values[METRIC_REGROWN_FROM] = now.regrowth.from_bytes - before.regrowth.from_bytes;
    values[METRIC_REGROWN_TO] = now.regrowth.to_bytes - before.regrowth.to_bytes;
    uint64_t any = 0;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        any |= values[i];
    return any != 0;
}

static bool read_values(const struct snapshot *snapshot, uint32_t id, uint64_t values[METRIC_COUNT])
{
    size_t index = id - snapshot->first;
    uint64_t peak = 0;
    struct seen_site seen = snapshot->seen ? snapshot->seen[index] : read_site(snapshot, id, &peak);
    if (snapshot->has_saved_peak)
        peak = index < saved_peak.count ? saved_peak.held[index] : 0;
    return fill_values(id, seen, peak, values);
}

/* The usual reason why a site has something to show, and the quickest to find. */
static READS_RACILY bool has_new_allocations(const struct snapshot *snapshot, uint32_t id)
{
    uint64_t now = snapshot->seen ? snapshot->seen[id - snapshot->first].counts.allocated.blocks
                                  : RACY(site_at(id)->allocated.blocks);
    return now && site_identity(id)->kind != SITE_MAPPING &&
           (id >= earlier_spans_end ||
            now != site_chunk(id)->before_span[id % SITE_CHUNK].allocated.blocks);
}

static uint32_t stack_of(const struct snapshot *snapshot, uint32_t site)
{
    uint32_t stack = __atomic_load_n(&site_identity(site)->stack, __ATOMIC_ACQUIRE);
    return stack < snapshot->node_count ? stack : NODE_NONE;
}

static size_t site_count(const struct snapshot *snapshot)
{
    return snapshot->end - snapshot->first + 1;
}

static void free_peak(struct saved_peak *peak)
{
    pages_unmap(peak->held, peak->count * sizeof(*peak->held));
    *peak = (struct saved_peak){0};
}

void snapshot_free(struct snapshot *snapshot)
{
    pages_unmap(snapshot->seen, site_count(snapshot) * sizeof(*snapshot->seen));
    snapshot->seen = NULL;
}

static struct snapshot snapshot_now(void)
{
    return (struct snapshot){
        .first = sites_first(),
        .end = sites_end(),
        .node_count = stacks_node_count(),
        .peak = {peak_number.value, snapshot_level() >= level_peak()},
        .has_saved_peak = saved_peak.held && saved_peak.level >= level_peak(),
        .missed_peak = missed_peak > next_missed_peak ? missed_peak : next_missed_peak,
        .peak_error = level_error(),
    };
}

/* Sites with nothing to show are left out, so that their pages stay untouched. */
static bool copy_sites(struct snapshot *snapshot, struct saved_peak *peak)
{
    *snapshot = snapshot_now();
    *peak = (struct saved_peak){.count = site_count(snapshot), .level = level_peak()};
    peak->held = pages_map(peak->count * sizeof(*peak->held));
    snapshot->seen = pages_map(peak->count * sizeof(*snapshot->seen));
    if (!peak->held || !snapshot->seen)
        return false;
    for (uint32_t id = snapshot->first; id < snapshot->end; id++) {
        if (stack_of(snapshot, id) == NODE_NONE)
            continue;
        uint64_t held, values[METRIC_COUNT];
        struct seen_site seen = read_site(snapshot, id, &held);
        if (fill_values(id, seen, held, values)) {
            snapshot->seen[id - snapshot->first] = seen;
            peak->held[id - snapshot->first] = held;
            snapshot->has_exact_blocks |= seen.live.blocks && site_identity(id)->kind == SITE_EXACT;
        }
    }
    return true;
}

static READS_RACILY void restart_peak(void)
{
    level_restart_peak(unsettled());
    for (size_t i = 0; i < heap_threads_count(); i++)
        *(volatile int64_t *)&heap_threads_at(i)->share.new_peak_above = INT64_MIN;
}

/* Whether the heap has risen above a level and fallen again, by more than threads leave unsettled.
 */
static bool has_spiked_above(int64_t level)
{
    int64_t high = level_recent_high() - (int64_t)level_error();
    return high > level && high > snapshot_level();
}

/* Whether the heap has come down from the peak that it was at, or gone above one that it wasn't at.
 */
static bool has_passed_peak(const struct snapshot *snapshot, int64_t peak, int64_t level)
{
    int64_t error = (int64_t)level_error();
    return snapshot->peak.is_now ? snapshot_level() + error < level : level_peak() - error > peak;
}

/* A spike during the copy might be in neither span's peak. So the copy is made again, and if the
 * heap won't keep still, the next span is told how high it got. */
static bool copy_and_restart_peak(struct snapshot *snapshot)
{
    enum { TRIES = 3 };
    struct saved_peak peak = {0};
    int64_t level;
    bool copied;
    int tries = 0;
    do {
        snapshot_free(snapshot);
        free_peak(&peak);
        level_restart_recent_high();
        level = snapshot_level();
        copied = copy_sites(snapshot, &peak);
    } while (copied && ++tries < TRIES &&
             (has_spiked_above(level) || has_passed_peak(snapshot, peak.level, level)));
    if (!copied) {
        snapshot_free(snapshot);
        free_peak(&peak);
        return false;
    }
    restart_peak();
    missed_peak = snapshot->missed_peak;
    next_missed_peak = has_spiked_above(level) ? level_recent_high() : 0;
    free_peak(snapshot->has_saved_peak ? &peak : &saved_peak);
    if (!snapshot->has_saved_peak)
        saved_peak =
            (struct saved_peak){peak.held, peak.count, peak.level > level ? peak.level : level};
    snapshot->has_saved_peak = true;
    return true;
}

bool snapshot_begin(struct snapshot *snapshot, bool span_will_end)
{
    *snapshot = snapshot_now();
    return !span_will_end || copy_and_restart_peak(snapshot);
}

uint32_t snapshot_stack(const struct snapshot *snapshot, uint32_t site)
{
    uint64_t values[METRIC_COUNT];
    uint32_t stack = stack_of(snapshot, site);
    if (stack == NODE_NONE)
        return NODE_NONE;
    return has_new_allocations(snapshot, site) || read_values(snapshot, site, values) ? stack
                                                                                      : NODE_NONE;
}

__attribute__((flatten)) READS_RACILY void snapshot_take(struct snapshot *snapshot, uint32_t site,
                                                         uint64_t values[METRIC_COUNT])
{
    read_values(snapshot, site, values);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        snapshot->totals[i] += values[i];
}

READS_RACILY void snapshot_end_span(const struct snapshot *snapshot)
{
    uint32_t first = sites_first(), end = snapshot ? snapshot->end : sites_end();
    for (uint32_t id = first; id < end; id++) {
        if (RACY(site_identity(id)->stack) == NODE_NONE)
            continue;
        struct site_counts counts = snapshot ? snapshot->seen[id - first].counts : counts_of(id);
        if (counts.allocated.blocks)
            site_chunk(id)->before_span[id % SITE_CHUNK] = counts;
    }
    if (end > earlier_spans_end)
        earlier_spans_end = end;

    free_peak(&saved_peak);
    missed_peak = snapshot ? next_missed_peak : 0;
    next_missed_peak = 0;
    if (!snapshot)
        restart_peak();
}

bool snapshot_is_idle(const struct snapshot *snapshot, uint32_t site)
{
    uint64_t peak, values[METRIC_COUNT];
    return site < snapshot->end &&
           !snapshot->seen[site - snapshot->first].counts.allocated.blocks &&
           !fill_values(site, read_site(snapshot, site, &peak), 0, values);
}

void snapshot_clear_site(uint32_t site)
{
    struct site_chunk *chunk = site_chunk(site);
    *site_at(site) = (struct site){0};
    chunk->before_span[site % SITE_CHUNK] = (struct site_counts){0};
    foreign_frees_clear(site);
}

void snapshot_after_fork(void)
{
    saved_peak = (struct saved_peak){0};
    missed_peak = next_missed_peak = 0;
}
