#include "control/checkpoint_policy.h"

#include <sys/auxv.h>

#include "control/agent_thread.h"
#include "control/profilers.h"
#include "os/idleness.h"
#include "os/object.h"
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

/* A Go program always ends by a raw system call, so its last checkpoint is all that it leaves. It
 * gets one, whatever the budget says, each time that its span's CPU time has grown by a tenth. */
enum { GO_DIVISOR = 10, NT_GO_BUILD_ID = 4 };

struct reading {
    uint64_t time, cpu, live, allocs;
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

static bool can_afford_growth(uint64_t live)
{
    if (live < budget.highest_live - budget.highest_live / GROWTH_DIVISOR)
        return budget.balance >= 0;
    uint64_t cost = budget.cost > CHEAP ? budget.cost : CHEAP;
    return budget.balance + (int64_t)(OVERDRAFT_MAX * CHEAP / cost) >= 0;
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
static uint64_t write_checkpoints(const struct backend *only)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    profilers_checkpoint(only);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    budget.balance -= (int64_t)cost;
    return cost;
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

static bool is_go_program(void)
{
    struct dl_phdr_info program;
    return objects_find((const void *)getauxval(AT_PHDR), &program) &&
           object_note(&program, "Go\0", NT_GO_BUILD_ID, &(size_t){0});
}

static bool is_due_for_go(uint64_t cpu)
{
    return excess(cpu, saved.cpu) > excess(saved.cpu, cpu_at_span_start) / GO_DIVISOR &&
           is_go_program();
}

/* Whether only the heap is profiled, and a recent checkpoint has all of it. */
static bool is_unchanged(const struct reading *now, const struct backend *heap)
{
    return runs_alone(heap) && saved.cpu && now->allocs == saved.allocs &&
           now->live == saved.live && now->time - saved.time < LONGEST_PERIOD && !is_go_program();
}

/* Writes the checkpoints that are due, if the budget allows. */
static void look(uint64_t now, const struct heap_levels *levels, const struct backend *heap,
                 bool has_grown)
{
    uint64_t live = levels->live_bytes;
    struct reading reading = {now, program_cpu_time(), live, levels->allocs};
    bool has_run = !saved.cpu || reading.cpu > saved.cpu + CLOCK_NOISE ||
                   saved.cpu > reading.cpu + CLOCK_NOISE;
    bool has_news = has_run && !is_unchanged(&reading, heap);
    bool is_due = now >= next_look;
    if (is_due)
        next_look = now + period_at(now, has_news, levels->are_estimates && runs_alone(heap));
    credit(&reading);
    if (is_due && (has_news || !profiler_sets().running) &&
        (budget.balance >= 0 || is_due_for_go(reading.cpu))) {
        note_cost(write_checkpoints(NULL));
        saved = reading;
        is_up_to_date = !profiler_sets().running;
        has_news = false;
    } else if ((has_grown || (!saved.time && live)) && can_afford_growth(live)) {
        note_cost(write_checkpoints(heap));
        saved.time = now;
        saved.live = live;
    }
    is_all_saved = !has_news;
    if (budget.balance < 0 && next_look < now + time_to_repay() && !is_go_program())
        next_look = now + time_to_repay();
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
    uint64_t live = levels.live_bytes;
    bool has_grown = saved.time && live >= after_growth(saved.live, levels.are_estimates);
    if (now >= next_look || has_grown)
        look(now, &levels, heap, has_grown);
    /* Past a growth that the budget didn't cover, the next one earns some more. */
    uint64_t alarm = after_growth(saved.live, levels.are_estimates);
    if (heap && saved.time)
        heap->wake_at_live(alarm > live ? alarm : after_growth(live, levels.are_estimates),
                           agent_thread_wake);
    return is_all_saved ? idleness_put_off(next_look) : next_look;
}
