/* Everything that the page shows: ReportData in page/types.d.ts. */
#pragma once

#include "load/view.h"

struct report {
    struct view *view;
    struct view *baseline; /* or NULL */
};

/* Unfolds the views' call graphs into stacks. NULL, with a message, on failure. */
json_t *report_data(const struct report *report);
