/* One profile's stacks as the page takes them: ProfileData in page/types.d.ts. */
#pragma once

#include "report/call_tree.h"
#include "report/report_data.h"

/* Unfolds the profile, and its baseline, if they are graphs. */
json_t *profile_data(const struct report *report, const struct profile *profile,
                     struct name_list *names);
