/* How much a sampled figure may differ by chance alone.
 *
 * Sampling gives one variance. Phases that repeat the same work give another, which also holds
 * what the machine did meanwhile. The wider of the two margins counts.
 */
#pragma once

#include "analyze/functions.h"

struct variance {
    double sampling, spread;
};

struct noise {
    struct variance total;
    struct variance *self, *inclusive; /* by function */
    size_t freedom;                    /* degrees of freedom of the spread; 0 if nothing repeats */
    size_t repeats;                    /* phases in the largest group of repeats */
    bool sampled;
};

struct noise noise_measure(struct measure measure);
void noise_free(struct noise *noise);

/* The largest difference between two figures that chance explains. */
double noise_margin(const struct noise *before, struct variance of_before,
                    const struct noise *after, struct variance of_after);
