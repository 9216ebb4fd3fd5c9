/* The heap tracker as a backend: its verbs, and what a dump says of its own quality. */

#include <string.h>
#include <strings.h>

#include "layout.h"
#include "profilers/backend.h"
#include "profilers/heap/heap.h"
#include "profilers/heap/pool.h"
#include "profilers/heap/reclaim.h"
#include "profilers/heap/redirects.h"
#include "profilers/heap/sampled.h"
#include "profilers/heap/snapshot.h"
#include "profilers/heap/tracker.h"
#include "profilers/heap/verify.h"
#include "util/settings.h"

#define ENV_HEAP_CHECK "PROFCTL_HEAP_CHECK"
#define DEFAULT_GAP ((uint64_t)512 << 10)
#define GAP_MAX ((uint64_t)1 << 40)

static const char *const loss_names[LOSS_KINDS] = {
    [LOST_ALLOCATION] = "allocations not counted because the agent's tables were full",
    [LOST_BLOCK] = "blocks not followed to their free because the agent ran out of memory",
    [LOST_IN_HANDLER] = "allocations not counted because a signal handler made them inside another",
    [LOST_TO_JUMP] = "allocations not counted because a signal handler jumped out of them",
};

/* The totals that only grow, at one moment. */
struct tally {
    uint64_t losses[LOSS_KINDS];
    struct sampled_sums sums;
};

static uint64_t mean_gap;      /* of the last start, or 0 for exact mode */
static uint64_t span_mean_gap; /* not 0 if anything in this span is an estimate */
static bool can_start, is_late, is_bypassed;
static struct failure load_failure;
static struct tally at_span_start, at_last_save;
static struct snapshot last_snapshot;

static bool parse_mode(const char *text, uint64_t *gap, struct failure *failure)
{
    *gap = text && strcasecmp(text, "sampled") == 0 ? DEFAULT_GAP : 0;
    if (!text || *gap || strcasecmp(text, "exact") == 0 ||
        (parse_size(text, gap) && *gap > 0 && *gap <= GAP_MAX))
        return true;
    return fail_with(
        failure, "\"%.64s\" is no heap mode; give exact, sampled or a mean gap such as 256K", text);
}

static bool is_checking(void)
{
    return setting(ENV_HEAP_CHECK) && strcmp(setting(ENV_HEAP_CHECK), "0") != 0;
}

static void heap_load(void)
{
    allocator_identify();
    const char *problem = is_checking() ? verify_load() : NULL;
    can_start =
        !problem || fail_with(&load_failure,
                              ENV_HEAP_CHECK " needs libunwind (%s); install libunwind8", problem);
}

static bool heap_start(const struct options *options, struct failure *failure)
{
    const char *wanted = option_value(options, "heap");
    uint64_t gap;
    if (!parse_mode(wanted ? wanted : setting(ENV_HEAP), &gap, failure))
        return false;
    if (!can_start) {
        *failure = load_failure;
        return false;
    }
    is_bypassed = !redirects_apply();
    if (gap)
        sampled_set_gap(gap);
    if (!tracker_set_mode(gap ? HEAP_SAMPLED : HEAP_EXACT, is_checking()))
        return fail_with(failure, "no memory for the heap tracker's tables; raise \"ulimit -v\"");
    mean_gap = gap;
    span_mean_gap = gap ? gap : span_mean_gap;
    return true;
}

static bool heap_stop(struct span *span, struct failure *failure)
{
    (void)span, (void)failure;
    return tracker_set_mode(HEAP_OFF, false);
}

static struct tally tally_now(void)
{
    struct tally tally = {.sums = sampled_sums()};
    for (size_t i = 0; i < LOSS_KINDS; i++)
        tally.losses[i] = heap_losses[i];
    return tally;
}

/* Newton's method, since libm is out of bounds. */
static int64_t square_root(double value)
{
    double root = value;
    if (value < 1)
        return 0;
    while (root * root > value * 1.0001)
        root = (root + value / root) / 2;
    return (int64_t)(root + 0.5);
}

/* Two of these are upper bounds: temporaries vary no more than all allocations do, and no sampled
 * byte of the peak stands for more than the mean gap. */
static void describe_errors(struct text *json, const struct snapshot *snapshot,
                            const struct sampled_sums *now)
{
    const struct sampled_sums *before = &at_span_start.sums;
    double allocs = now->allocs_variance - before->allocs_variance;
    double variances[METRIC_REGROWN] = {
        [METRIC_ALLOCS] = allocs,
        [METRIC_BYTES] = now->bytes_variance - before->bytes_variance,
        [METRIC_TEMPORARY] = allocs,
        [METRIC_LIVE] = now->live_bytes_variance,
        [METRIC_LIVE_BLOCKS] = now->live_blocks_variance,
        [METRIC_PEAK] = (double)snapshot->totals[METRIC_PEAK] * (double)span_mean_gap,
    };
    int64_t missed = snapshot->missed_peak - (int64_t)snapshot->totals[METRIC_PEAK];
    int64_t peak_error = (int64_t)snapshot->peak_error + (missed > 0 ? missed : 0);
    json_open(json, "error", '{');
    for (size_t i = 0; i < METRIC_REGROWN; i++) {
        int64_t error = square_root(variances[i]) + (i == METRIC_PEAK ? peak_error : 0);
        if (span_mean_gap || error)
            json_integer(json, metric_names[i].name, error);
    }
    json_close(json, '}');
}

static void describe_gaps(struct text *json, const struct snapshot *snapshot,
                          const struct tally *now)
{
    json_open(json, "dropped", '{');
    for (size_t i = 0; i < LOSS_KINDS; i++)
        if (now->losses[i] != at_span_start.losses[i])
            json_integer(json, loss_names[i], (int64_t)(now->losses[i] - at_span_start.losses[i]));
    if (snapshot->truncated)
        json_integer(json, "allocations whose stack lacks its outer frames",
                     (int64_t)snapshot->truncated);
    json_close(json, '}');
    json_open(json, "notes", '[');
    if (is_late)
        json_string(json, NULL, "Blocks from before the attach are not counted.");
    if (is_bypassed)
        json_string(json, NULL,
                    "Some calls could not be redirected: operator new, and modules opened with "
                    "RTLD_DEEPBIND, may be missing.");
    json_close(json, ']');
}

static void describe(struct text *json, const struct snapshot *snapshot, const struct tally *now)
{
    json_string(json, "mode", span_mean_gap ? "sampled" : "exact");
    if (span_mean_gap) {
        json_integer(json, "sampling_gap", (int64_t)span_mean_gap);
        json_integer(json, "samples", (int64_t)(now->sums.samples - at_span_start.sums.samples));
    }
    json_open(json, "totals", '{');
    for (size_t i = 0; i < METRIC_REGROWN; i++)
        json_integer(json, metric_names[i].name, (int64_t)snapshot->totals[i]);
    json_close(json, '}');
    describe_errors(json, snapshot, &now->sums);
    describe_gaps(json, snapshot, now);
    if (is_checking()) {
        json_integer(json, "stacks_checked", (int64_t)stacks_verified);
        json_integer(json, "stacks_mismatched", (int64_t)stacks_mismatched);
    }
}

static uint32_t stack_of_site(void *snapshot, uint32_t site)
{
    return snapshot_stack(snapshot, site);
}

static void fill_sample(void *context, uint32_t site, struct pprof_sample *sample)
{
    struct snapshot *snapshot = context;
    const struct heap_thread *thread = heap_threads_at(site_owner(site));
    snapshot_take(snapshot, site, sample->values);
    if (sample->truncated)
        snapshot->truncated += sample->values[METRIC_ALLOCS];
    sample->labels[0] = (uint64_t)1 << site_identity(site)->size_class;
    sample->labels[1] = thread->tid;
    sample->label_count = thread->merged ? 1 : 2;
}

static void write_profile(struct part *part, struct snapshot *snapshot)
{
    struct pprof_source source = {
        .types = metric_names,
        .type_count = span_mean_gap ? METRIC_REGROWN : METRIC_COUNT,
        .default_type = METRIC_BYTES,
        .period_type = {"space", "bytes"},
        .period = span_mean_gap,
        .label_keys = {"size", "thread"},
        .first = snapshot->first,
        .end = snapshot->end,
        .node_count = snapshot->node_count,
        .context = snapshot,
        .stack = stack_of_site,
        .fill = fill_sample,
    };
    pprof_write(part, &source);
}

static bool heap_save(struct span *span, struct failure *failure)
{
    if (span->reason == SAVE_EXEC && sites_first() == sites_end())
        return true;
    snapshot_free(&last_snapshot);
    if (!snapshot_begin(&last_snapshot, span->reason == SAVE_DUMP || span->reason == SAVE_EXEC))
        return fail_with(failure, "no memory for a heap dump; raise \"ulimit -v\"");
    at_last_save = tally_now();
    struct part part;
    if (!part_open(&part, span, "heap", RECORDING_HEAP_SUFFIX, 0, NULL, failure))
        return false;
    write_profile(&part, &last_snapshot);
    describe(&part.details, &last_snapshot, &at_last_save);
    return part_commit(&part, failure);
}

static void heap_reset(bool saved)
{
    if (!tracker_has_begun())
        return;
    saved &= last_snapshot.seen != NULL;
    snapshot_end_span(saved ? &last_snapshot : NULL);
    if (saved) {
        reclaim_idle_sites(&last_snapshot);
        tracker_drop_empty_tables(last_snapshot.has_exact_blocks);
    }
    snapshot_free(&last_snapshot);
    at_span_start = saved ? at_last_save : tally_now();
    if (!mean_gap && sampled_blocks()->used == 0)
        span_mean_gap = 0;
}

static void heap_status(struct text *json)
{
    if (tracker_mode() == HEAP_OFF)
        return;
    json_string(json, "mode", mean_gap ? "sampled" : "exact");
    if (mean_gap)
        json_integer(json, "sampling_gap", (int64_t)mean_gap);
}

static void heap_after_fork(bool in_child)
{
    if (!in_child)
        return;
    tracker_after_fork();
    snapshot_after_fork();
    snapshot_free(&last_snapshot);
    at_span_start = tally_now();
    span_mean_gap = mean_gap;
}

/* Forgets the live blocks, whose frees may have been missed since a detach. */
static void heap_attach(void)
{
    is_late = true;
    allocator_bind();
    if (tracker_has_begun()) {
        tracker_forget_live();
        heap_reset(false);
    }
}

static uint64_t heap_live_bytes(void)
{
    struct heap_levels levels = {0};
    heap_read_levels(&levels);
    return levels.live_bytes;
}

const struct backend heap_backend = {
    .name = "heap",
    .kind = BACKEND_DEFAULT,
    .can_peek = true,
    .options = {"heap"},
    .setting = ENV_HEAP,
    .load = heap_load,
    .probe = allocator_is_hooked,
    .start = heap_start,
    .stop = heap_stop,
    .save = heap_save,
    .reset = heap_reset,
    .status = heap_status,
    .after_fork = heap_after_fork,
    .attach = heap_attach,
    .detach = redirects_undo,
    .live_bytes = heap_live_bytes,
    .wake_at_live = level_set_alarm,
    .pool_allocated = pool_allocated,
    .pool_freed = pool_freed,
};
