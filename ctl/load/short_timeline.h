/* A short process writes no timeline file, but gives the sums of its one bucket in its "end" line.
 */
#pragma once

#include "recording/index.h"

/* What the file would have held, apart from the split of resident memory. It is not checked. */
json_t *short_timeline_document(const struct recorded_span *span);
