/* Sorts a recording's spans into phases. For index.c alone. */
#pragma once

#include "recording/index.h"

/* Fills in the phases, gives each span and part its own, and removes the discarded parts. */
void recording_assign_phases(struct recording *recording);

void recorded_part_free(struct recorded_part *part);
