#include "profilers/cpu/shares.h"

#include "unwind/stacks.h"
#include "util/clock.h"
#include "util/pages.h"

enum {
    MICROSECOND = 1000,
    FINEST_PERIOD = 10, /* microseconds */
};

struct thread_plan {
    double scale, system_scale; /* from what its samples stand for to its clock */
    uint64_t unsampled;
    size_t first, next; /* among the shares */
};

static uint64_t divide(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor / 2) / divisor;
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* A perf event misses no user time, while the kernel's ticks can miss much of a thread that runs in
 * short bursts. So a shortfall goes to the samples of system time, if there are any.
 *
 * A thread that ended unannounced took its clock with it, and has only samples. */
static struct thread_plan plan_thread(const struct sampled_thread *thread)
{
    enum { SYSTEM_SCALE_MAX = 10 };
    uint64_t sampled = thread->sampled + thread->in_agent;
    if (!sampled || !thread->clock)
        return (struct thread_plan){1, 1, .unsampled = thread->unsampled + thread->clock};
    uint64_t missed = excess(thread->clock, sampled);
    if (missed > SYSTEM_SCALE_MAX * thread->system)
        missed = SYSTEM_SCALE_MAX * thread->system;
    double scale = (double)thread->clock / (double)(sampled + missed);
    double raised = missed ? 1 + (double)missed / (double)thread->system : 1;
    return (struct thread_plan){scale, scale * raised, .unsampled = thread->unsampled};
}

static void divide_time(struct shares *shares, const struct samples *samples,
                        struct thread_plan *plans)
{
    for (size_t i = 0; i < samples->stacks.count; i++)
        plans[samples->stacks.items[i].key.detail / 2].next++;
    for (size_t i = 0; i < samples->thread_count; i++) {
        plans[i].first = shares->count;
        shares->count += plans[i].next + 1;
        plans[i].next = plans[i].first;
        shares->items[shares->count - 1] = (struct share){
            .thread = i, .node = samples->threads[i].unsampled_node, .time = plans[i].unsampled};
        shares->overhead += (uint64_t)((double)samples->threads[i].in_agent * plans[i].scale);
    }
    for (size_t i = 0; i < samples->stacks.count; i++) {
        const struct stack_sum *sum = &samples->stacks.items[i];
        struct thread_plan *plan = &plans[sum->key.detail / 2];
        double scale = sum->key.detail % 2 ? plan->system_scale : plan->scale;
        shares->items[plan->next++] = (struct share){.thread = sum->key.detail / 2,
                                                     .node = sum->key.node,
                                                     .time = (uint64_t)((double)sum->time * scale),
                                                     .samples = sum->count};
    }
}

/* Each count is rounded with what earlier ones left over. Returns by how much the threads' totals
 * are off, together. */
static uint64_t round_counts(struct shares *shares)
{
    uint64_t period = shares->period * MICROSECOND, time = 0, counts = 0, error = 0;
    int64_t last_left = 0;
    for (size_t i = 0; i < shares->count; i++) {
        struct share *share = &shares->items[i];
        time += share->time;
        share->count = divide(time, period) - counts;
        counts += share->count;
        if (i + 1 == shares->count || share[1].thread != share->thread) {
            int64_t left = (int64_t)(time - counts * period);
            error += left > last_left ? left - last_left : last_left - left;
            last_left = left;
        }
    }
    return error;
}

/* A count is one sample, as in any gperftools profile, unless threads are too short for that. */
static void choose_period(struct shares *shares, uint64_t total, uint64_t sampling_period)
{
    for (uint64_t unit = sampling_period;; unit /= 10) {
        uint64_t counts = unit ? divide(total, unit) : 0;
        shares->period = divide(counts ? total / counts : unit, MICROSECOND);
        if (shares->period < FINEST_PERIOD)
            shares->period = FINEST_PERIOD;
        if (round_counts(shares) <= total / 100 || shares->period == FINEST_PERIOD)
            return;
    }
}

static double mean_scale(const struct shares *shares, const struct samples *samples)
{
    uint64_t scaled = 0, sampled = 0;
    for (size_t i = 0; i < shares->count; i++)
        scaled += shares->items[i].samples ? shares->items[i].time : 0;
    for (size_t i = 0; i < samples->thread_count; i++)
        sampled += samples->threads[i].sampled;
    return scaled ? (double)scaled / (double)sampled : 1;
}

bool shares_make(struct shares *shares, const struct samples *samples, uint64_t shortest_period)
{
    *shares = (struct shares){.overhead = samples->agent_time};
    size_t plans_size = (samples->thread_count + 1) * sizeof(struct thread_plan);
    struct thread_plan *plans =
        pages_reserve(&shares->items, &shares->capacity,
                      samples->stacks.count + samples->thread_count + 1, sizeof(struct share))
            ? pages_map(plans_size)
            : NULL;
    if (!plans)
        return false;
    for (size_t i = 0; i < samples->thread_count; i++)
        plans[i] = plan_thread(&samples->threads[i]);
    divide_time(shares, samples, plans);
    pages_unmap(plans, plans_size);

    uint64_t total = 0;
    for (size_t i = 0; i < shares->count; i++) {
        total += shares->items[i].time;
        shares->unsampled += shares->items[i].samples ? 0 : shares->items[i].time;
    }
    /* The rest went into starting and ending threads, or to threads that were never seen. */
    uint64_t rest = excess(samples->process_time, total + shares->overhead);
    /* The agent runs on between reading its own clock and the process's. */
    if (total == 0 && rest < MILLISECOND / 10)
        rest = 0;
    shares->items[shares->count++] =
        (struct share){.thread = samples->thread_count, .node = NODE_NONE, .time = rest};
    shares->unsampled += rest;
    choose_period(shares, total + rest,
                  (uint64_t)((double)shortest_period * mean_scale(shares, samples)));
    return true;
}

void shares_set_period(struct shares *shares, uint64_t period)
{
    shares->period = period;
    round_counts(shares);
}

void shares_free(struct shares *shares)
{
    pages_unmap(shares->items, shares->capacity * sizeof(*shares->items));
}
