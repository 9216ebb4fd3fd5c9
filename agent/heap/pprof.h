/* Writing a reading as a gzipped pprof profile. Samples come last, so that a reader that wants only
 * the addresses can stop early. */
#pragma once

#include "base/part.h"
#include "heap/reading.h"

/* `mean_gap` is 0 if the counts are exact. An error shows in part_commit(). */
void pprof_write(struct part *part, struct reading *reading, uint64_t mean_gap);
