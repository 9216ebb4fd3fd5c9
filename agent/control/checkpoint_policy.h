/* When the control thread writes checkpoints, so that SIGKILL loses little.
 *
 * The heap's is renewed whenever the live heap has grown by a few percent, and every profiler's
 * when the span has got a few percent longer and the program has run. Both are paid for from a
 * budget of CPU time. Call all of this under the command lock.
 */
#pragma once

#include <stdint.h>

/* For a span that has no checkpoint yet; and for a new process image, which also has a new budget.
 */
void checkpoint_policy_new_span(void);
void checkpoint_policy_new_process(void);

/* Writes what is due, and returns when to call again. Both times are CLOCK_MONOTONIC. */
uint64_t checkpoint_policy_run(uint64_t now);
