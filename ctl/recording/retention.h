/* "run --keep N": deleting the phases before the last N. Readers leave them out in any case. */
#pragma once

#include <stdbool.h>

/* Deletes their files. The index is rewritten without their lines if that saves much, or if
 * `is_last_time`. Returns whether there may be more to delete later. */
bool retention_prune(const char *folder, bool is_last_time);
