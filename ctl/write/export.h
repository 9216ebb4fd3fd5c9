/* Profiles in other tools' formats. The caller checks the stream for errors. */
#pragma once

#include <stdio.h>

#include "model/profile.h"

/* Gzipped, with every metric; `shown` is the one that viewers open. Takes stacks, not a graph. */
void write_pprof(FILE *stream, struct measure shown);

/* With every metric that callers inherit, `shown` first. Takes stacks or a graph. */
void write_callgrind(FILE *stream, struct measure shown);

/* These two take stacks, and write one metric. */
void write_folded(FILE *stream, struct measure measure);
void write_speedscope(FILE *stream, struct measure measure, const char *title);
