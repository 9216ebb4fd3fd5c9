/* Other tools' formats. To add one, write its function in a new file and list it in export.c. */
#pragma once

#include <stdio.h>

#include "load/timeline.h"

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

void write_pprof(FILE *stream, const struct export_content *content);
void write_callgrind(FILE *stream, const struct export_content *content);
void write_folded(FILE *stream, const struct export_content *content);
void write_speedscope(FILE *stream, const struct export_content *content);
void write_trace(FILE *stream, const struct export_content *content);
