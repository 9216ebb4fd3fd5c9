/* Why a function waits longer or less: the part of causes.h for wall profiles. */
#pragma once

#include "analyze/diff.h"

/* One profile's waits. Both arrays are by function, and NULL for another kind of profile. */
struct function_waits {
    double (*by_reason)[REASON_COUNT];
    const struct function **holders;
};

struct function_waits function_waits_measure(struct measure measure);
void function_waits_free(struct function_waits *waits);

/* The function is given by its position in each profile, or NONE. Empty if no reason stands out. */
const char *wait_cause(const struct function_waits *before, uint32_t old_function,
                       const struct function_waits *after, uint32_t new_function) NEVER_NULL;

/* Moves the functions that waited for locks and the disk to the front, the longest first. */
void waits_put_stalled_first(struct measure measure, struct function_cost *costs, size_t count);
