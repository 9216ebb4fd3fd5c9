/* The timeline parts of a recording, read and checked. docs/timeline.md has their format. */
#pragma once

#include "load/view.h"

/* One process in one span. */
struct timeline {
    const struct recorded_part *part;
    const struct recorded_process *process;
    int64_t start, duration, bucket;
    json_t *document;
};

NAMED_VECTOR(timelines, struct timeline); /* in the order of their ends */

/* Reads those of the view's selected phases and processes; a lone file has none. Returns 0, or -1
 * with a message. Free the list either way. */
int timelines_read(const struct view *view, struct timelines *timelines);

/* The same, but it is a failure if there is none. */
int timelines_require(const struct view *view, struct timelines *timelines);
void timelines_free(struct timelines *timelines);

/* When the first selected phase began, or 0 for a lone file. */
int64_t timelines_origin(const struct view *view);

/* Appends what the agent says it left out. */
void timelines_describe_losses(const struct timelines *timelines, struct sentences *sentences);

/* The name of an element of "threads", interned and never empty. */
const char *timeline_thread_name(const struct timeline *timeline, const json_t *thread);

/* The value of one of an owner's "series" in a bucket. */
double timeline_value(const json_t *owner, const char *series, int64_t bucket);
