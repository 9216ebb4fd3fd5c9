#include "profilers/wall/pace.h"

enum { LOOKS_PER_AGE = 500, BUDGET_DIVISOR = 200 };

/* A span may spend this much before the budget applies. A program that mostly sleeps gets more,
 * since looks are all that tell of it, and it isn't using the CPU. */
#define ALLOWANCE MILLISECOND
#define SLEEPERS_ALLOWANCE (25 * MILLISECOND)
enum { SLEEPERS_CPU_DIVISOR = 20 };

/* Waking for a look is part of its cost. More time than this between two went to other work. */
#define WAKING_COST_MAX (MILLISECOND / 20)

static struct {
    uint64_t start, spent, program_time, look_cost;
} span;
static uint64_t own_clock, waking_cost;

static uint64_t at_most(uint64_t value, uint64_t limit)
{
    return value < limit ? value : limit;
}

void pace_new_span(uint64_t now)
{
    span = (__typeof__(span)){.start = now};
}

uint64_t pace_period(uint64_t now)
{
    uint64_t age = now - span.start, period = at_most(age / LOOKS_PER_AGE, USUAL_PERIOD);
    bool mostly_sleeps = span.program_time < age / SLEEPERS_CPU_DIVISOR;
    uint64_t affordable = at_most(span.look_cost * BUDGET_DIVISOR, LONGEST_PERIOD);
    if (span.spent >= (mostly_sleeps ? SLEEPERS_ALLOWANCE : ALLOWANCE) && period < affordable)
        period = affordable;
    return period > SHORTEST_PERIOD ? period : SHORTEST_PERIOD;
}

static uint64_t advance_own_clock(void)
{
    uint64_t before = own_clock;
    own_clock = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return own_clock - before;
}

void pace_begin_look(void)
{
    waking_cost = at_most(advance_own_clock(), WAKING_COST_MAX);
}

void pace_end_look(uint64_t program_time)
{
    uint64_t cost = waking_cost + advance_own_clock();
    span.look_cost = (7 * span.look_cost + cost) / 8;
    span.spent += cost;
    span.program_time += program_time;
}
