/* What "run" adds to a recording once its program has died without saving. */
#pragma once

#include "recording/index.h"

/* Appends a line to an index, in one write. */
bool recording_append(const struct recording *recording, const struct recorded_index *index,
                      const json_t *line);

/* Makes ordinary parts of the checkpoints that count, so that other tools find them by their names.
 * Open the recording again afterwards. */
void checkpoints_promote(const struct recording *recording);
