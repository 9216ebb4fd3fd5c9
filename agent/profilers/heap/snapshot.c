#include "profilers/heap/snapshot.h"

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
};

/* Sites from here on have nothing in `before_span`, and reading it would only cause page faults. */
static uint32_t earlier_spans_end;

static READS_RACILY int64_t unsettled(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < heap_threads_count(); i++)
        sum += RACY(heap_threads_at(i)->share.unsettled);
    return sum;
}

int64_t snapshot_level(void)
{
    return level_settled() + unsettled();
}

static size_t seen_size(const struct snapshot *snapshot)
{
    return (snapshot->end - snapshot->first + 1) * sizeof(*snapshot->seen);
}

bool snapshot_begin(struct snapshot *snapshot, bool span_will_end)
{
    *snapshot = (struct snapshot){
        .first = sites_first(),
        .end = sites_end(),
        .node_count = stacks_node_count(),
        .peak_number = peak_number.value,
        .at_peak = snapshot_level() >= level_peak(),
    };
    snapshot->seen = span_will_end ? pages_map(seen_size(snapshot)) : NULL;
    return snapshot->seen || !span_will_end;
}

void snapshot_free(struct snapshot *snapshot)
{
    pages_unmap(snapshot->seen, seen_size(snapshot));
    snapshot->seen = NULL;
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

static bool changed_since_peak(const struct snapshot *snapshot, uint32_t number)
{
    return !snapshot->at_peak && (int32_t)(number - snapshot->peak_number) >= 0;
}

/* Frees are read before allocations, so that a busy site can't seem to hold less than nothing. */
static READS_RACILY struct site_counts read_site(const struct snapshot *snapshot, uint32_t id,
                                                 uint64_t values[METRIC_COUNT])
{
    const struct site_chunk *chunk = site_chunk(id);
    const struct site *site = site_at(id);
    struct weight foreign = {0};
    uint64_t foreign_at_peak = 0;
    if (chunk->has_foreign_frees[id % SITE_CHUNK / SITE_BATCH]) {
        const struct foreign_frees *frees = &chunk->foreign_frees[id % SITE_CHUNK];
        foreign = (struct weight){frees->blocks, frees->bytes};
        foreign_at_peak =
            changed_since_peak(snapshot, frees->peak_number) ? frees->bytes_at_peak : foreign.bytes;
    }
    struct weight freed = {RACY(site->freed.blocks), RACY(site->freed.bytes)};
    struct site_counts now = counts_of(id), before = {0};
    uint64_t held = now.allocated.bytes - freed.bytes;
    uint64_t held_at_peak = changed_since_peak(snapshot, RACY(site->peak_number))
                                ? (uint64_t)RACY(site->held_at_peak)
                                : held;
    if (id < earlier_spans_end)
        before = chunk->before_span[id % SITE_CHUNK];

    values[METRIC_ALLOCS] = now.allocated.blocks - before.allocated.blocks;
    values[METRIC_BYTES] = now.allocated.bytes - before.allocated.bytes;
    values[METRIC_TEMPORARY] = now.temporary - before.temporary;
    values[METRIC_LIVE] = at_least_zero(held - foreign.bytes);
    values[METRIC_LIVE_BLOCKS] =
        at_least_zero(now.allocated.blocks - freed.blocks - foreign.blocks);
    values[METRIC_PEAK] = at_least_zero(held_at_peak - foreign_at_peak);
    values[METRIC_REGROWN] = now.regrowth.count - before.regrowth.count;
    values[METRIC_REGROWN_FROM] = now.regrowth.from_bytes - before.regrowth.from_bytes;
    values[METRIC_REGROWN_TO] = now.regrowth.to_bytes - before.regrowth.to_bytes;
    return now;
}

uint32_t snapshot_stack(const struct snapshot *snapshot, uint32_t site)
{
    uint32_t stack = __atomic_load_n(&site_identity(site)->stack, __ATOMIC_ACQUIRE);
    if (stack == NODE_NONE || stack >= snapshot->node_count)
        return NODE_NONE;
    uint64_t values[METRIC_COUNT], any = 0;
    read_site(snapshot, site, values);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        any |= values[i];
    return any ? stack : NODE_NONE;
}

void snapshot_take(struct snapshot *snapshot, uint32_t site, uint64_t values[METRIC_COUNT])
{
    struct site_counts now = read_site(snapshot, site, values);
    if (snapshot->seen)
        snapshot->seen[site - snapshot->first] = now;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        snapshot->totals[i] += values[i];
}

READS_RACILY void snapshot_end_span(const struct snapshot *snapshot)
{
    uint32_t first = sites_first(), end = snapshot ? snapshot->end : sites_end();
    for (uint32_t id = first; id < end; id++) {
        if (RACY(site_identity(id)->stack) == NODE_NONE)
            continue;
        struct site_counts counts = snapshot ? snapshot->seen[id - first] : counts_of(id);
        if (counts.allocated.blocks)
            site_chunk(id)->before_span[id % SITE_CHUNK] = counts;
    }
    if (end > earlier_spans_end)
        earlier_spans_end = end;

    level_restart_peak(unsettled());
    for (size_t i = 0; i < heap_threads_count(); i++)
        *(volatile int64_t *)&heap_threads_at(i)->share.new_peak_above = INT64_MIN;
}
