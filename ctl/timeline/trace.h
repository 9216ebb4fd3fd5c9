/* The timeline as Chrome's trace events, for Perfetto. */
#pragma once

#include <stdio.h>

#include "timeline/timeline.h"

void trace_write(FILE *stream, const struct input *input, const struct timelines *timelines);
