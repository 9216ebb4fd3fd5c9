/* The profiles of a tree's processes added up, under the sample types of Go's profiles, by which
 * continuous profilers recognise them. A sum has one sample for each node, at the same position. */
#pragma once

#include "model/profile.h"

struct profile *go_profile_new_heap(void);
void go_profile_add_heap(struct profile *sum, const struct profile *part);

struct profile *go_profile_new_cpu(void);

/* Adds what a span has gained between two peeks. `earlier` may be NULL. */
void go_profile_add_cpu(struct profile *sum, const struct profile *earlier,
                        const struct profile *later);
