/* The profiles of a tree's processes added up, under the sample types of Go's profiles, by which
 * continuous profilers recognise them. A sum has one sample for each node, at the same position. */
#pragma once

#include "model/profile.h"

/* A heap sum's metrics: first the alloc_ counters, then the inuse_ levels. */
enum { GO_ALLOC_METRICS = 2, GO_HEAP_METRICS = 4 };

struct profile *go_profile_new_heap(void);

/* Returns the sum's node for each of the part's. The caller frees them. */
uint32_t *go_profile_add_stacks(struct profile *sum, const struct profile *part);

/* A part's values of a heap metric, by the sum's node, as whole numbers. The caller frees them. */
double *go_profile_heap_values(const struct profile *sum, const uint32_t *nodes,
                               const struct profile *part, size_t metric);

/* Takes over a part's notes, losses and sampling gap. */
void go_profile_add_quality(struct profile *sum, const struct profile *part);

struct profile *go_profile_new_cpu(void);

/* Adds what a span has gained between two peeks. `earlier` may be NULL. */
void go_profile_add_cpu(struct profile *sum, const struct profile *earlier,
                        const struct profile *later);
