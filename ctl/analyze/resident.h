/* The split of resident memory at the end of a phase. */
#pragma once

#include "load/timeline.h"

enum { RESIDENT_SHARE_COUNT = 8 };

extern const struct resident_share {
    const char *key, *title;
} resident_shares[RESIDENT_SHARE_COUNT];

/* The sum over the processes that lived to the phase's end, with the keys of a timeline's
 * "memory". NULL if none was recorded. */
json_t *resident_split(const struct view *view, const struct timelines *timelines, uint32_t phase);

/* `split` may be NULL. */
void resident_describe(const json_t *split, struct sentences *sentences);

/* The most that was resident in the selected phases: in all processes at a phase's end, or in one
 * at any time. Returns 0, or -1 with a message. */
int resident_highest(const struct view *view, double *bytes);
