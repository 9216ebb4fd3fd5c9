#include "profilers/heap/dump.h"

#include <unistd.h>

#include "layout.h"
#include "profilers/heap/verify.h"

static const char *const loss_names[LOSS_KINDS] = {
    [LOST_ALLOCATION] = "allocations not counted because the agent's tables were full",
    [LOST_BLOCK] = "blocks not followed to their free because the agent ran out of memory",
    [LOST_IN_HANDLER] = "allocations not counted because a signal handler made them inside another",
    [LOST_TO_JUMP] = "allocations not counted because a signal handler jumped out of them",
};

struct tally tally_now(void)
{
    struct tally tally = {.sums = sampled_sums()};
    for (size_t i = 0; i < LOSS_KINDS; i++)
        tally.losses[i] = heap_losses[i];
    return tally;
}

static bool has_metric(const struct dump *dump, enum metric metric)
{
    switch (metric) {
    case METRIC_REGROWN ... METRIC_REGROWN_TO:
        return !dump->mean_gap;
    case METRIC_LOST:
        return dump->search != NULL;
    case METRIC_POOL_ALLOCS:
    case METRIC_POOL_BYTES:
        return dump->has_pools;
    default:
        return true;
    }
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
static void describe_errors(struct text *json, const struct dump *dump)
{
    const struct snapshot *snapshot = dump->snapshot;
    const struct sampled_sums *before = &dump->before.sums, *now = &dump->now.sums;
    double allocs = now->allocs_variance - before->allocs_variance;
    double variances[METRIC_REGROWN] = {
        [METRIC_ALLOCS] = allocs,
        [METRIC_BYTES] = now->bytes_variance - before->bytes_variance,
        [METRIC_TEMPORARY] = allocs,
        [METRIC_LIVE] = now->live_bytes_variance,
        [METRIC_LIVE_BLOCKS] = now->live_blocks_variance,
        [METRIC_PEAK] = (double)snapshot->totals[METRIC_PEAK] * (double)dump->mean_gap,
    };
    int64_t missed = snapshot->missed_peak - (int64_t)snapshot->totals[METRIC_PEAK];
    int64_t peak_error = (int64_t)snapshot->peak_error + (missed > 0 ? missed : 0);
    json_open(json, "error", '{');
    for (size_t i = 0; i < METRIC_REGROWN; i++) {
        int64_t error = square_root(variances[i]) + (i == METRIC_PEAK ? peak_error : 0);
        if (dump->mean_gap || error)
            json_integer(json, metric_names[i].name, error);
    }
    json_close(json, '}');
}

static void describe_gaps(struct text *json, const struct dump *dump)
{
    json_open(json, "dropped", '{');
    for (size_t i = 0; i < LOSS_KINDS; i++)
        if (dump->now.losses[i] != dump->before.losses[i])
            json_integer(json, loss_names[i],
                         (int64_t)(dump->now.losses[i] - dump->before.losses[i]));
    if (dump->snapshot->truncated)
        json_integer(json, "allocations whose stack lacks its outer frames",
                     (int64_t)dump->snapshot->truncated);
    if (dump->search_failed)
        json_integer(json, "searches for lost blocks that could not be made", 1);
    json_close(json, '}');
    json_open(json, "notes", '[');
    json_splice(json, &dump->notes);
    json_close(json, ']');
}

static void describe(struct text *json, const struct dump *dump)
{
    json_string(json, "mode", dump->mean_gap ? "sampled" : "exact");
    if (dump->mean_gap) {
        json_integer(json, "sampling_gap", (int64_t)dump->mean_gap);
        json_integer(json, "samples",
                     (int64_t)(dump->now.sums.samples - dump->before.sums.samples));
    }
    json_open(json, "totals", '{');
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        if (has_metric(dump, i) && (i < METRIC_REGROWN || i > METRIC_REGROWN_TO))
            json_integer(json, metric_names[i].name, (int64_t)dump->snapshot->totals[i]);
    json_close(json, '}');
    describe_errors(json, dump);
    describe_gaps(json, dump);
    if (dump->search)
        json_integer(json, "paused", (int64_t)dump->search->paused_for);
    if (verify_is_wanted()) {
        json_integer(json, "stacks_checked", (int64_t)stacks_verified);
        json_integer(json, "stacks_mismatched", (int64_t)stacks_mismatched);
    }
}

struct writing {
    struct dump *dump;
    pid_t implied_thread; /* the one whose samples get no label; 0 stands for merged threads */
    enum metric metrics[METRIC_COUNT];
    size_t metric_count;
};

static uint32_t stack_of_site(void *writing, uint32_t site)
{
    return snapshot_stack(((struct writing *)writing)->dump->snapshot, site);
}

static void fill_sample(void *pointer, uint32_t site, struct pprof_sample *sample)
{
    const struct writing *writing = pointer;
    struct snapshot *snapshot = writing->dump->snapshot;
    const struct heap_thread *thread = heap_threads_at(site_owner(site));
    const struct site_leaks *leaks =
        writing->dump->search ? leak_search_site(writing->dump->search, site) : NULL;
    uint64_t values[METRIC_COUNT];
    snapshot_take(snapshot, site, values);
    if (leaks) {
        /* A block that has been freed since the search was not lost. */
        values[METRIC_LOST] = leaks->lost < values[METRIC_LIVE] ? leaks->lost : values[METRIC_LIVE];
        snapshot->totals[METRIC_LOST] += values[METRIC_LOST];
    }
    for (size_t i = 0; i < writing->metric_count; i++)
        sample->values[i] = values[writing->metrics[i]];
    if (sample->truncated)
        snapshot->truncated += values[METRIC_ALLOCS];
    sample->labels[0] = (uint64_t)1 << site_identity(site)->size_class;
    pid_t tid = thread->merged ? 0 : thread->tid;
    sample->labels[1] = tid == writing->implied_thread ? PPROF_NO_LABEL : (uint64_t)tid;
    sample->labels[2] = leaks && leaks->name ? leaks->name - 1 : PPROF_NO_LABEL;
    sample->label_count = 3;
}

static void write_profile(struct part *part, struct dump *dump)
{
    struct writing writing = {.dump = dump, .implied_thread = part->is_neutral ? getpid() : 0};
    if (writing.implied_thread)
        json_integer(&part->details, "thread", writing.implied_thread);
    struct pprof_type types[METRIC_COUNT];
    for (enum metric i = 0; i < METRIC_COUNT; i++) {
        if (has_metric(dump, i)) {
            types[writing.metric_count] = metric_names[i];
            writing.metrics[writing.metric_count++] = i;
        }
    }
    struct pprof_source source = {
        .types = types,
        .type_count = writing.metric_count,
        .default_type = METRIC_BYTES,
        .period_type = {"space", "bytes"},
        .period = dump->mean_gap,
        .label_keys = {"size", "thread", "held_by"},
        .label_texts[2] = dump->search ? dump->search->report->name_list : NULL,
        .first = dump->snapshot->first,
        .end = dump->snapshot->end,
        .context = &writing,
        .stack = stack_of_site,
        .fill = fill_sample,
    };
    pprof_write(part, &source);
}

bool dump_write(struct dump *dump, struct span *span, struct failure *failure)
{
    struct part part;
    if (!part_open_sharable(&part, span, "heap", RECORDING_HEAP_SUFFIX, failure))
        return false;
    write_profile(&part, dump);
    describe(&part.details, dump);
    return part_commit(&part, failure);
}
