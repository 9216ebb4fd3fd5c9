/* A span's samples as a whole gperftools profile, and as details for the index.
 *
 * The file gives each stack a count, and has one period for all of them. The period is not the
 * timer's: it is the CPU time that the kernel counted, less the agent's, divided among the counts.
 */
#pragma once

#include "profilers/cpu/sampler.h"
#include "util/text.h"

struct cpu_file {
    struct text content; /* the list of modules comes last */
    struct text details;
    struct text notes; /* elements of a JSON array */
    uint64_t count;
};

/* `spent` is the span's share of the tally, and `period` the timer's shortest in the span.
 * `recalled` is why sampling stopped early, or NULL. */
void cpu_file_make(struct cpu_file *file, const struct samples *samples, const struct tally *spent,
                   uint64_t period, const char *recalled);

/* Adds the modules and the notes. Takes the loader's lock, so call it while the sampler isn't
 * paused. */
void cpu_file_finish(struct cpu_file *file);
void cpu_file_free(struct cpu_file *file);
