/* How often to sample. Call these under the command lock. */
#pragma once

#include <stdint.h>

#include "util/failure.h"
#include "util/text.h"

/* Without a given rate, each span starts fast and slows down after every so many samples. */
enum { RATE_STEP_SAMPLES = 500 };

/* Takes the user's words, or NULL for no rate. */
bool rate_choose(const char *given, struct failure *failure);
bool rate_is_given(void);

/* In nanoseconds of CPU time, for a span that has this many samples. */
uint64_t rate_period(uint64_t samples);

/* The kernel looks at CPU timers only this often. Shorter periods need perf events. */
uint64_t rate_kernel_tick(void);

/* Notes why a thread got no perf event. `for_all`: none has had one, so there is no use in asking.
 */
void rate_limit(const char *why, bool for_all);

/* Appends a sentence if the rate is not the one that was wanted. */
void rate_explain(struct text *sentence);
