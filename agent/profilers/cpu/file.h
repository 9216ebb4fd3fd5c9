/* A span's samples as a whole gperftools profile, and as details for the index.
 *
 * The file gives each stack a count, and has one period for all of them. Since the rate may vary,
 * lines after the list of modules say how many samples each record rests on; pprof skips them.
 */
#pragma once

#include "profilers/cpu/shares.h"
#include "util/text.h"

struct cpu_file {
    struct text content, details;
    uint64_t samples, time;
};

/* A neutral file (output/part.h) lists only the modules that its stacks point into. */
void cpu_file_make(struct cpu_file *file, const struct samples *samples,
                   const struct shares *shares, bool is_neutral);
