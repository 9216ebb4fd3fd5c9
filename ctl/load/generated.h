/* Names for generated code, from the perf maps that the agent saved. */
#pragma once

#include "model/profile.h"
#include "recording/index.h"

/* Names the frames that lie in no module. Returns 0, or -1 with a message. */
int generated_name_frames(const struct recording *recording, struct profile *profile);

/* Charges the time of Python's interpreter loop to the function that it was running. */
void generated_skip_interpreter(struct profile *profile);
