/* One profile as the page takes it: ProfileData in page/types.d.ts. */
#pragma once

#include "report/call_tree.h"
#include "report/subject.h"

/* Unfolds the profile, and its baseline, if they are graphs. NULL, with a message, if the two
 * cannot be compared. */
json_t *profile_data(struct subject *subject, const struct profile *profile,
                     struct name_list *names);

/* Takes the sentences, and returns them as an array. */
json_t *sentences_data(struct sentences *sentences);
