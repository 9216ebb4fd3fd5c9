#include "control/checkpoint_policy.h"

#include "control/agent_thread.h"
#include "control/profilers.h"
#include "os/idleness.h"
#include "os/objects.h"
#include "profilers/backends.h"
#include "util/clock.h"

/* A process that ends sooner writes none. */
#define FIRST_DELAY (70 * MILLISECOND)
#define SHORTEST_PERIOD (25 * MILLISECOND)
#define SHORTEST_SAMPLED_PERIOD (250 * MILLISECOND) /* if nothing else is profiled */
#define LONGEST_PERIOD (2 * SECOND)
enum { SLEEP_FACTOR = 4 };

/* The two clocks whose difference is the program's CPU time can't be read at the same moment. */
#define CLOCK_NOISE (MILLISECOND / 10)

/* A new checkpoint is due after a growth of 1/25, and at least this much. A sampled heap's size is
 * uncertain by more than that, so it takes larger steps. */
enum { GROWTH_DIVISOR = 25, SMALLEST_GROWTH = 512 << 10 };
enum { SAMPLED_GROWTH_DIVISOR = 12, SMALLEST_SAMPLED_GROWTH = 2 << 20 };

/* The budget earns 0.2% of the program's CPU time, 0.05% of the wall time, and 1 ns for each 20
 * bytes that the heap grows, which is a fraction of what their page faults cost. */
enum { CPU_DIVISOR = 500, WALL_DIVISOR = 2000, BYTES_PER_NANOSECOND = 20 };
#define FIRST_BALANCE ((int64_t)(2 * MILLISECOND)) /* the first checkpoint costs most */
#define BALANCE_MAX ((int64_t)(100 * MILLISECOND))

/* A young heap grows by a few percent very often. While it is larger than ever, its checkpoints
 * may overdraw the budget by this much if each is cheap, and by less the more each costs. */
#define OVERDRAFT_MAX (30 * MILLISECOND)
#define CHEAP (MILLISECOND / 2)

/* The budget alone would leave most of a short run unsaved. So the checkpoints count as stale once
 * the span's progress has grown by a tenth, and by 100 times their cost. A Go program always ends
 * by a raw system call and leaves nothing else, so there the cost doesn't matter. */
enum { STALE_DIVISOR = 10, STALE_COST_FACTOR = 100 };

/* Where sleep is profiled, the wall clock is progress too. It weighs less, or saving a thousand
 * sleepers would take 1% of a CPU. */
enum { SLEEP_DIVISOR = 8 };

struct reading {
    uint64_t time, cpu, live, allocs;
    uint64_t progress; /* the span's CPU time, and a part of its length if sleep is profiled */
};

static struct {
    int64_t balance;
    uint64_t time, cpu, highest_live; /* as far as they have been credited */
    uint64_t cost, last_cost;         /* the lower of the last two checkpoints', and the last's */
} budget;

static uint64_t span_start, cpu_at_span_start, next_look;
static struct reading saved;
static bool is_up_to_date; /* and will stay so, since every profiler has stopped */
static bool is_all_saved;  /* as of the last look, with no sign of activity since */

void checkpoint_policy_new_span(void)
{
    span_start = clock_read(CLOCK_MONOTONIC);
    next_look = span_start + FIRST_DELAY;
    saved = (struct reading){0};
    is_up_to_date = is_all_saved = false;
    cpu_at_span_start = budget.cpu;
}

void checkpoint_policy_new_process(void)
{
    budget = (__typeof__(budget)){.balance = FIRST_BALANCE, .time = clock_read(CLOCK_MONOTONIC)};
}

static uint64_t excess(uint64_t value, uint64_t over)
{
    return value > over ? value - over : 0;
}

static void credit(const struct reading *now)
{
    uint64_t growth = excess(now->live, budget.highest_live);
    budget.balance +=
        (int64_t)(excess(now->cpu, budget.cpu) / CPU_DIVISOR +
                  excess(now->time, budget.time) / WALL_DIVISOR + growth / BYTES_PER_NANOSECOND);
    if (budget.balance > BALANCE_MAX)
        budget.balance = BALANCE_MAX;
    budget.time = now->time;
    budget.cpu = now->cpu;
    budget.highest_live += growth;
}

/* The smallest heap whose checkpoint for growth the budget allows, with what that growth earns. */
static uint64_t affordable_from(void)
{
    if (budget.balance >= 0)
        return 0;
    uint64_t cost = budget.cost > CHEAP ? budget.cost : CHEAP;
    uint64_t shortfall = excess((uint64_t)-budget.balance, OVERDRAFT_MAX * CHEAP / cost);
    return shortfall ? budget.highest_live + shortfall * BYTES_PER_NANOSECOND
                     : budget.highest_live - budget.highest_live / GROWTH_DIVISOR;
}

/* One that a busy file system slowed must not stop the next ones. */
static void note_cost(uint64_t cost)
{
    budget.cost = cost < budget.last_cost ? cost : budget.last_cost;
    budget.last_cost = cost;
}

static uint64_t after_growth(uint64_t live, bool is_sampled)
{
    uint64_t growth = live / (is_sampled ? SAMPLED_GROWTH_DIVISOR : GROWTH_DIVISOR);
    uint64_t smallest = is_sampled ? SMALLEST_SAMPLED_GROWTH : SMALLEST_GROWTH;
    return live + (growth > smallest ? growth : smallest);
}

/* Returns what it cost. A failure leaves the last one in place, and a dump will name its cause. */
static int64_t write_checkpoints(const struct backend *only)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    profilers_checkpoint(only);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    note_cost(cost);
    return (int64_t)cost;
}

static bool is_sleep_profiled(void)
{
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(profiler_sets().running, i) && backends[i]->counts_sleep)
            return true;
    return false;
}

static bool runs_alone(const struct backend *heap)
{
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(profiler_sets().running, i) && backends[i] != heap)
            return false;
    return true;
}

/* A program with nothing new to save is looked at less often. */
static uint64_t period_at(uint64_t now, bool has_news, bool is_only_sampled)
{
    uint64_t period = (now - span_start) / GROWTH_DIVISOR;
    uint64_t shortest = is_only_sampled ? SHORTEST_SAMPLED_PERIOD : SHORTEST_PERIOD;
    period = (period < shortest ? shortest : period) * (has_news ? 1 : SLEEP_FACTOR);
    return period < LONGEST_PERIOD ? period : LONGEST_PERIOD;
}

/* For a program that keeps one CPU busy. A look before then would only cost a wake-up. */
static uint64_t time_to_repay(void)
{
    uint64_t time =
        (uint64_t)-budget.balance * CPU_DIVISOR * WALL_DIVISOR / (CPU_DIVISOR + WALL_DIVISOR);
    return time < LONGEST_PERIOD ? time : LONGEST_PERIOD;
}

static uint64_t program_cpu_time(void)
{
    uint64_t own = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return excess(clock_read(CLOCK_PROCESS_CPUTIME_ID), own);
}

static uint64_t progress_until_stale(const struct reading *now)
{
    uint64_t step = saved.progress / STALE_DIVISOR, worthwhile = budget.cost * STALE_COST_FACTOR;
    if (step < worthwhile && !objects_program_is_go())
        step = worthwhile;
    return excess(saved.progress + step, now->progress);
}

/* Whether only the heap is profiled, and a recent checkpoint has all of it. */
static bool is_unchanged(const struct reading *now, const struct backend *heap)
{
    return runs_alone(heap) && saved.cpu && now->allocs == saved.allocs &&
           now->live == saved.live && now->time - saved.time < LONGEST_PERIOD &&
           !objects_program_is_go();
}

static struct reading take_reading(uint64_t now, const struct heap_levels *levels)
{
    uint64_t cpu = program_cpu_time(), length = is_sleep_profiled() ? excess(now, span_start) : 0;
    return (struct reading){now, cpu, levels->live_bytes, levels->allocs,
                            excess(cpu, cpu_at_span_start) + length / SLEEP_DIVISOR};
}

/* Until the budget is repaid, or the checkpoints may be stale. */
static void put_off_next_look(const struct reading *now, bool watches_for_stale)
{
    uint64_t wait = time_to_repay();
    if (watches_for_stale && progress_until_stale(now) < wait)
        wait = progress_until_stale(now);
    if (next_look < now->time + wait)
        next_look = now->time + wait;
}

/* Writes the checkpoints that are due, if the budget allows. Stale ones are renewed outside the
 * budget, except where only the heap is profiled: there they wait for one of its own. */
static void look(uint64_t now, const struct heap_levels *levels, const struct backend *heap,
                 bool has_grown)
{
    uint64_t live = levels->live_bytes;
    struct reading reading = take_reading(now, levels);
    bool is_busy = is_sleep_profiled() || reading.cpu > budget.cpu + CLOCK_NOISE;
    bool has_run = !saved.cpu || reading.cpu > saved.cpu + CLOCK_NOISE ||
                   saved.cpu > reading.cpu + CLOCK_NOISE;
    bool has_news = is_sleep_profiled() || (has_run && !is_unchanged(&reading, heap));
    bool is_due = now >= next_look;
    if (is_due)
        next_look = now + period_at(now, has_news, levels->are_estimates && runs_alone(heap));
    credit(&reading);
    bool wants_all = is_due && (has_news || !profiler_sets().running);
    bool saves_growth = (has_grown || (!saved.time && live)) && live >= affordable_from();
    bool is_paid_for = saves_growth || (wants_all && budget.balance >= 0);
    bool is_stale = progress_until_stale(&reading) == 0;
    bool renews_stale = !runs_alone(heap) || objects_program_is_go();
    if ((wants_all && budget.balance >= 0) ||
        (is_stale && (saves_growth || (wants_all && renews_stale)))) {
        int64_t cost = write_checkpoints(NULL);
        budget.balance -= is_paid_for ? cost : 0;
        saved = reading;
        is_up_to_date = !profiler_sets().running;
        has_news = false;
    } else if (saves_growth) {
        budget.balance -= write_checkpoints(heap);
        saved.time = now;
        saved.live = live;
    }
    is_all_saved = !has_news;
    if (budget.balance < 0 && !objects_program_is_go())
        put_off_next_look(&reading, renews_stale && is_busy);
}

/* Until the budget is repaid, a heap that falls and rises again must not keep waking the thread for
 * checkpoints that it can't afford. Returns when the alarm has to be set anew. */
static uint64_t set_alarm(const struct backend *heap, const struct heap_levels *levels,
                          uint64_t now)
{
    uint64_t alarm = after_growth(saved.live, levels->are_estimates);
    if (alarm <= levels->live_bytes)
        alarm = after_growth(levels->live_bytes, levels->are_estimates);
    uint64_t repaid_at = budget.balance < 0 ? budget.time + time_to_repay() : 0;
    bool is_raised = now < repaid_at && alarm < affordable_from();
    heap->wake_at_live(is_raised ? affordable_from() : alarm, agent_thread_wake);
    return is_raised ? repaid_at : NEVER;
}

uint64_t checkpoint_policy_run(uint64_t now)
{
    is_up_to_date &= !profiler_sets().running;
    is_all_saved &= idleness_is_paused();
    if (!profilers_can_checkpoint() || is_up_to_date)
        return NEVER;
    const struct backend *heap = BACKEND_WITH(wake_at_live);
    struct heap_levels levels = {0};
    if (heap)
        heap->read_levels(&levels);
    bool has_grown =
        saved.time && levels.live_bytes >= after_growth(saved.live, levels.are_estimates);
    if (now >= next_look || has_grown)
        look(now, &levels, heap, has_grown);
    uint64_t due = heap && saved.time ? set_alarm(heap, &levels, now) : NEVER;
    due = due < next_look ? due : next_look;
    return is_all_saved ? idleness_put_off(due) : due;
}
