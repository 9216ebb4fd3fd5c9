/* The report as one file: the page's markup, styles and scripts, and its data. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* The caller checks the stream for errors. */
void html_write(FILE *stream, const json_t *data);
