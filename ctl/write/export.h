/* Other tools' formats. To add one, write its function in a new file and list it below. */
#pragma once

#include <stdio.h>

#include "load/timeline.h"

#define EXPORT_FORMATS(FIRST, NEXT)                            \
    FIRST("pprof", EXPORT_STACKS, write_pprof)                 \
    NEXT("callgrind", EXPORT_STACKS_OR_GRAPH, write_callgrind) \
    NEXT("folded", EXPORT_STACKS, write_folded)                \
    NEXT("speedscope", EXPORT_STACKS, write_speedscope)        \
    NEXT("trace", EXPORT_TIMELINES, write_trace)

struct export_content {
    const struct view *view;
    struct measure measure;            /* the metric to write, or the one that viewers open first */
    const struct timelines *timelines; /* for EXPORT_TIMELINES, which has no measure */
};

struct export_format {
    const char *name;
    enum { EXPORT_STACKS, EXPORT_STACKS_OR_GRAPH, EXPORT_TIMELINES } takes;
    void (*write)(FILE *stream,
                  const struct export_content *content); /* caller checks the stream */
};

extern const struct export_format export_formats[];

/* The names in the table's order, as "a|b|c". */
extern const char export_format_choices[];

#define AS_DECLARATION(name, takes, write) void write(FILE *, const struct export_content *);
EXPORT_FORMATS(AS_DECLARATION, AS_DECLARATION)
