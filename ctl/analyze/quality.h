/* How far a figure can be trusted. Every report shows these sentences. */
#pragma once

#include "model/profile.h"

/* Appends what is estimated and how well, what was dropped, the share of code with no name, the
 * agent's overhead and the profile's notes, without repeating any. The caller frees the items. */
void quality_describe(struct measure measure, struct sentences *sentences);

/* The same for a comparison. What holds for one side only says which. */
void quality_describe_both(struct measure before, struct measure after,
                           struct sentences *sentences);

/* The variance that sampling gives to a sample's value; 0 where the profile is exact. Undivided. */
double *sampling_variances(struct measure measure) NEVER_NULL;

/* The standard error of the total, or for a peak its bound; 0 if it is exact. Divided. */
double quality_error(struct measure measure);

/* The percentage of the total whose innermost frame has no name. */
double quality_unnamed_share(struct measure measure);

/* How many timer samples the profile holds; -1 if it is not of that kind. */
double quality_tick_count(const struct profile *profile);
