/* Everything that the page shows: ReportData in page/types.d.ts. */
#pragma once

#include "base/sentences.h"
#include "load/view.h"

struct report {
    struct view *view;
    struct view *baseline;   /* or NULL */
    bool has_fixed_baseline; /* each phase is compared with all of it, and not with its namesake */
    const char *flags;       /* those that chose and filtered the views, as the user typed them */
    bool has_sources;
    const char *source_folder; /* or NULL */
};

/* Unfolds the views' call graphs into stacks. NULL, with a message, on failure. */
json_t *report_data(const struct report *report);

/* For the parts of that: an array of the sentences, which it frees. */
json_t *sentences_data(struct sentences *sentences);
