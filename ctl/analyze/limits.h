/* The limits of "profctl check": METRIC[:REGEX]=LIMIT. */
#pragma once

#include "model/profile.h"

enum limit_kind {
    LIMIT_ABSOLUTE, /* 64M */
    LIMIT_CHANGE,   /* +1000, against a baseline */
    LIMIT_PERCENT,  /* +5%, likewise */
};

struct limit {
    const char *text, *metric;
    const char *pattern; /* or NULL for the total */
    enum limit_kind kind;
    const char *amount; /* without a sign or "%" */
    int sign;
};

/* These return 0, or -1 with a message. */
int limit_parse(const char *text, struct limit *limit);

/* The highest figure that passes. Amounts are read in the metric's unit. */
int limit_allowed(const struct limit *limit, enum unit unit, double baseline, double *allowed);

/* The figure that the limit applies to: for a pattern, all that runs under the functions. */
double limit_figure(const struct limit *limit, struct measure measure);

bool limit_is_exceeded(double figure, double allowed);
