/* When checkpoints are written, for a simulated busy program on a simulated clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "control/agent_thread.h"
#include "control/checkpoint_policy.h"
#include "control/profilers.h"
#include "os/idleness.h"
#include "os/objects.h"
#include "profilers/backends.h"
#include "util/clock.h"

#define MIB (UINT64_C(1) << 20)

static struct {
    uint64_t time, live, saved_live;
    uint64_t due, alarm;
    uint64_t checkpoint_cost, agent_time;
    size_t wakes, checkpoints;
} world;

int clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = clock_timespec(clock == CLOCK_MONOTONIC           ? world.time
                          : clock == CLOCK_THREAD_CPUTIME_ID ? world.agent_time
                                                             : world.time + world.agent_time);
    return 0;
}

static bool read_levels(struct heap_levels *levels)
{
    *levels = (struct heap_levels){.live_bytes = world.live, .allocs = world.time};
    return true;
}

static void wake_at_live(uint64_t bytes, bool (*wake)(void))
{
    (void)wake;
    world.alarm = bytes;
}

static const struct backend heap = {.read_levels = read_levels, .wake_at_live = wake_at_live};
const struct backend *const backends[BACKEND_COUNT + 1] = {&heap};

struct profiler_sets profiler_sets(void)
{
    return (struct profiler_sets){.running = 1};
}

bool profilers_can_checkpoint(void)
{
    return true;
}

void profilers_checkpoint(const struct backend *only)
{
    (void)only;
    world.agent_time += world.checkpoint_cost;
    world.saved_live = world.live;
    world.checkpoints++;
}

bool agent_thread_wake(void)
{
    return true;
}

bool idleness_is_paused(void)
{
    return false;
}

uint64_t idleness_put_off(uint64_t due)
{
    return due;
}

bool objects_program_is_go(void)
{
    return false;
}

static void begin(uint64_t checkpoint_cost)
{
    world = (__typeof__(world)){.time = SECOND, .alarm = NEVER, .checkpoint_cost = checkpoint_cost};
    checkpoint_policy_new_process();
    checkpoint_policy_new_span();
}

static void run_a_millisecond(uint64_t live)
{
    world.time += MILLISECOND;
    world.live = live;
    if (world.time >= world.due || live >= world.alarm) {
        world.wakes++;
        world.due = checkpoint_policy_run(world.time);
    }
}

static void cheap_checkpoints_follow_a_growing_heap(void **state)
{
    (void)state;
    begin(MILLISECOND / 4);
    for (uint64_t step = 1; step <= 2000; step++) {
        run_a_millisecond(step * MIB / 4);
        if (step > 70)
            assert_true(world.saved_live >= world.live - world.live / 25);
    }
}

/* 20 ms are earned by 400 MB. */
static void growth_pays_for_costly_checkpoints(void **state)
{
    (void)state;
    begin(20 * MILLISECOND);
    for (uint64_t step = 1; step <= 4000; step++) {
        run_a_millisecond(step * MIB);
        assert_true(world.live - world.saved_live <= 800 * MIB);
    }
    assert_true(world.live - world.saved_live <= 400 * MIB);
    assert_in_range(world.checkpoints, 10, 13);
}

static void a_heap_that_falls_and_rises_wakes_nobody_in_vain(void **state)
{
    (void)state;
    begin(20 * MILLISECOND);
    for (uint64_t step = 0; step < 10000; step++)
        run_a_millisecond((1 + (step + 40) % 100) * MIB / 4);
    assert_in_range(world.checkpoints, 2, 3);
    assert_in_range(world.wakes, 2, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cheap_checkpoints_follow_a_growing_heap),
        cmocka_unit_test(growth_pays_for_costly_checkpoints),
        cmocka_unit_test(a_heap_that_falls_and_rises_wakes_nobody_in_vain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
