/* The profilers and the metrics that profctl knows by name. Each is one row in metrics.c.
 * A file may also bring metrics of its own, such as perf's events; those are plain counters. */
#pragma once

#include <stdbool.h>

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_NANOSECONDS };

/* The profiler that a profile comes from, in the order in which reports show them. */
enum profile_kind { PROFILE_CPU, PROFILE_WALL, PROFILE_HEAP, PROFILE_CALLGRIND, PROFILE_OTHER };

enum metric_kind {
    METRIC_COUNTER, /* adds up over phases */
    METRIC_LEVEL,   /* of several phases, each process's last one counts */
    METRIC_PEAK,    /* of several phases, each process's highest one counts */
    METRIC_CALLS,   /* a counter that callers don't inherit; on an edge, the number of calls */
};

enum metric_display {
    DISPLAY_ON_REQUEST,
    DISPLAY_IN_PHASES,  /* also has a column in the table of phases */
    DISPLAY_BY_DEFAULT, /* also shown when the user names no metric */
    DISPLAY_NEVER,      /* only serves an analysis */
};

struct metric_type {
    const char *name; /* NULL ends the table */
    enum profile_kind profiler;
    enum unit unit;
    enum metric_kind kind;
    enum metric_display display;
    const char *description;
    const char *go_name; /* in Go's heap profiles, or NULL */
};

extern const struct metric_type metric_types[];

/* By its name or Go's. NULL if it is not in the table. */
const struct metric_type *metric_type_find(const char *name);

/* The profiler whose parts would hold a metric. Callgrind gets every unknown name. */
enum profile_kind metric_profiler(const char *name);

/* As a recording's index spells it: "heap". Any other name gives PROFILE_OTHER. */
const char *profiler_name(enum profile_kind kind);
enum profile_kind profiler_named(const char *name);

/* The names of the profilers that are marked by kind, or with NULL of all. The caller frees it. */
char *profiler_list(const bool *marks, const char *separator);
