/* Taking samples, and the span's sums of them. */
#pragma once

#include "profilers/cpu/samples.h"

/* These need the command lock. */

/* Returns errno, or 0. */
int sampler_start(uint64_t period);
void sampler_stop(void);
bool sampler_is_running(void);

/* Follows new threads and a new period, and sums the samples that wait. */
void sampler_update(uint64_t period);

/* Brings the span's sums up to this moment, and locks them. NULL if that fails. */
const struct samples *sampler_hold(void);

/* The same, but leaves them as the last hold did. */
const struct samples *sampler_hold_as_saved(void);
void sampler_release(void);

/* Begins a new span: at the last hold if it was saved, or else now. */
void sampler_reset(bool saved);

/* Samples in the span, including those that wait. */
uint64_t sampler_count(void);

/* Leaves it stopped and empty. */
void sampler_after_fork(void);

/* These come on any thread. */
/* The calling thread's time since the start went into the agent's own start-up. */
void sampler_exclude_start_up(void);

void sampler_thread_started(void);
void sampler_thread_ending(void);
void sampler_before_unload(void);
