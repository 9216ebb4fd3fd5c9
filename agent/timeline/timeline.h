/* What the rest of the agent calls in the timeline, beside its struct backend. */
#pragma once

#include <stdint.h>

/* Takes one reading. Call it under the command lock, soon after the backend starts and then after
 * the number of nanoseconds that it returns. It returns 0 once the backend has stopped. */
uint64_t timeline_tick(void);

/* Notes a moment. Call it under the command lock, while the backend runs. */
void timeline_mark(const char *label);

/* Call these on a thread of the program's, as it begins and ends. They take no lock, keep errno,
 * and cost one load while the backend is stopped. */
void timeline_thread_started(void);
void timeline_thread_ending(void);
