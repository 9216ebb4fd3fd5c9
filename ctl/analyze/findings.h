/* Findings: the few things that a reader should know first. A rule reports only a large figure. */
#pragma once

#include "analyze/usage.h"

/* "62.0%" "of CPU time in one function": "" parse " costs 1.20 s by itself." Text is interned. */
struct finding {
    const char *figure, *topic;
    const char *opening;
    const struct function *function; /* or NULL; it belongs to one of the views */
    const char *closing;
    const char *command, *metric; /* the command that shows more, and its --metric or NULL */
};

struct findings {
    struct finding *items; /* the most important first */
    size_t count, capacity;
};

/* The timelines and usages are the view's. `baseline` may be NULL. The caller frees the items. */
struct findings findings_find(const struct view *view, const struct view *baseline,
                              const struct timelines *timelines, const struct usages *usages);
