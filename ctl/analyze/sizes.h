/* Allocations by size class, and the functions behind each class. */
#pragma once

#include "analyze/functions.h"

enum { SIZE_CLASS_FUNCTIONS = 10 };

struct size_class {
    uint64_t bound;
    double cost, allocs, bytes, temporary; /* divided; NAN where the profile has no such metric */
    struct function_cost functions[SIZE_CLASS_FUNCTIONS]; /* those with most self cost */
    size_t function_count;
};

NAMED_VECTOR(size_classes, struct size_class); /* those with a cost, the smallest first */

/* The caller frees the items. */
struct size_classes size_classes_find(struct measure measure);
