/* A span's tally as a pprof profile. profctl-recording(5) has its sample types and labels.
 *
 * A thread's time asleep is divided among the places where it was seen asleep. Its time on a CPU,
 * and its time ready for one, are divided among the CPU profiler's samples of it.
 */
#pragma once

#include "output/part.h"
#include "profilers/wall/tally.h"

/* Also adds the details for the index. An error shows in part_commit(). */
void wall_file_write(struct part *part, const struct tally *tally);
