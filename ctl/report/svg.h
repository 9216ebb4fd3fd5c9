/* A flame graph as a standalone SVG file, with its root at the top. */
#pragma once

#include <stdio.h>

#include "analyze/quality.h"
#include "report/call_tree.h"

struct flame {
    const char *title;
    int width; /* in pixels */

    /* Profiles of stacks. With a baseline, colours show the change. */
    struct measure measures[SIDE_COUNT];
    struct sentences notes;
};

/* The caller checks the stream for errors. */
void svg_write(FILE *stream, const struct flame *flame);
