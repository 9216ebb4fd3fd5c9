/* Binding the program's calls of malloc, calloc, realloc and free straight to a mode's hooks, which
 * saves the jump through the exported function.
 *
 * Only the slots of the procedure linkage table change, since the program never copies those, and
 * only in objects that stay loaded, so that undoing it waits for no loader.
 */
#pragma once

#include "profilers/heap/allocator.h"

/* Binds the calls that lead to `exported` by now. Undo it before binding to other hooks. */
void direct_calls_bind(const struct hot_calls *exported, const struct hot_calls *hooks);
void direct_calls_undo(void);

/* Whether a page couldn't be written, so that some calls stay with an earlier mode. */
bool direct_calls_are_stuck(void);
