/* The signals that run a verb. Their handler queues them for the control thread. */
#pragma once

#include "util/text.h"

/* Reads PROFCTL_SIGNALS, and takes those signals that the program leaves at their default. */
void signals_take(void);

/* Gives back every signal that the agent has taken, the fatal ones too. */
void signals_release(void);

/* Runs the verbs of the signals that came, in their order. Needs the command lock. */
void signals_run_queued(void);
void signals_after_fork(void);

/* Adds a member for each signal that runs a verb, and a sentence for each that can't. */
void signals_describe(struct text *members, struct text *sentences);
