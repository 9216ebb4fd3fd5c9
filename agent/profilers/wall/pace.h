/* How often to look at the threads.
 *
 * Looks grow rarer as a span grows, and keep within a budget of CPU time. Call these under the
 * command lock.
 */
#pragma once

#include <stdint.h>

#include "util/clock.h"

#define SHORTEST_PERIOD MILLISECOND
#define USUAL_PERIOD (10 * MILLISECOND)
#define LONGEST_PERIOD (100 * MILLISECOND)

void pace_new_span(uint64_t now);
uint64_t pace_period(uint64_t now);

/* Around a look, which tells how much CPU time the program has used since the last. */
void pace_begin_look(void);
void pace_end_look(uint64_t program_time);
