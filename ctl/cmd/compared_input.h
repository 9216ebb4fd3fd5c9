/* An INPUT with an optional --baseline, as `report` and `flame` take it. */
#pragma once

#include "cmd/input_flags.h"

extern const struct flag compared_input_flags[]; /* --baseline */

/* Loads reading->view and, if a baseline is named, reading->base. The reading must be parsed.
 * `output` is a file that will be written and must not be an input, or NULL. Returns an exit
 * status. */
int compared_input_load(const struct call *call, struct reading *reading, const char *output);
