#include "profilers/cpu/rate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/clock.h"
#include "util/compiler.h"

enum { HZ_MAX = 10000, GIVEN_HZ_MAX = 1000000 };

static const unsigned falling_hz[] = {2000, 1000, 500, 250, 100};

static uint64_t given_hz, kernel_tick;
static const char *limit;
static bool limit_is_for_all;

bool rate_choose(const char *given, struct failure *failure)
{
    char *end = NULL;
    long hz = given ? strtol(given, &end, 10) : 0;
    if (given && (hz < 1 || hz > GIVEN_HZ_MAX || *end))
        return fail_with(failure, "the rate must be from 1 to %d samples a second, not \"%.32s\"",
                         HZ_MAX, given);
    struct timespec resolution = {.tv_nsec = 4 * MILLISECOND};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    kernel_tick = resolution.tv_nsec;
    given_hz = given ? (uint64_t)hz : given_hz;
    limit = NULL;
    limit_is_for_all = false;
    return true;
}

bool rate_is_given(void)
{
    return given_hz;
}

uint64_t rate_period(uint64_t samples)
{
    size_t step = samples / RATE_STEP_SAMPLES, last = COUNT_OF(falling_hz) - 1;
    uint64_t hz = given_hz ? given_hz : falling_hz[step < last ? step : last];
    uint64_t period = SECOND / (hz < HZ_MAX ? hz : HZ_MAX);
    return limit_is_for_all && period < kernel_tick ? kernel_tick : period;
}

uint64_t rate_kernel_tick(void)
{
    return kernel_tick;
}

void rate_limit(const char *why, bool for_all)
{
    limit = why;
    limit_is_for_all = for_all;
}

void rate_explain(struct text *sentence)
{
    uint64_t wanted = given_hz ? given_hz : falling_hz[0];
    if (limit)
        text_format(sentence, "%s sampled at %" PRIu64 " Hz, not %" PRIu64 " Hz: %s.",
                    limit_is_for_all ? "The CPU was" : "Some threads were",
                    (SECOND + kernel_tick / 2) / kernel_tick, wanted, limit);
    else if (wanted > HZ_MAX)
        text_format(sentence,
                    "The CPU was sampled at %d Hz, not %" PRIu64 " Hz: that is the highest rate.",
                    HZ_MAX, wanted);
}
