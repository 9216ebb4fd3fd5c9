/* What changed between two profiles, and why. Functions are matched by name. */
#pragma once

#include "analyze/functions.h"
#include "analyze/quality.h"

struct change {
    double before, after; /* each divided by its profile's work */
    double noise;         /* a difference up to this much may be chance */
};

struct diff_row {
    const struct function *function; /* of the newer profile, if it has it */
    struct change self, total;
    const char *cause; /* interned; empty if the data shows none */
};

struct diff {
    struct change total;
    VECTOR(struct diff_row) rows; /* those that changed, the largest change first */
    struct sentences findings;    /* "NAME (FILE:LINE): CAUSE", the most important first */
    struct sentences warnings;
};

/* Returns 0, or -1 with a message if the two cannot be compared. Free the diff either way. */
int diff_compute(struct measure before, struct measure after, enum cost_order order,
                 struct diff *diff);
void diff_free(struct diff *diff);

bool change_is_noise(struct change change);

/* Returns 0 if the two can be compared, or -1 with a message. */
int diff_check_comparable(struct measure before, struct measure after);
