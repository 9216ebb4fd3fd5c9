/* Turning functions to other addresses in the whole process, while it runs.
 *
 * A function's entry in its library's symbol table serves whatever the loader binds later: lazy
 * calls, dlsym, and libraries that are yet to be opened. The imports serve what it has bound.
 */
#pragma once

#include "os/got.h"

typedef bool object_filter(const struct dl_phdr_info *object);

/* Asks `choose` about the definitions in the objects that `defines` picks, and about all imports
 * but the agent's own. `names` is as for exports_redirect().
 * Returns false, with errno set, if some page couldn't be written or the loader stayed busy. */
bool rebind(object_filter *defines, const char *const *names, got_chooser *choose, void *context);

/* Sends the agent's own calls straight to the C library: past its own hooks, and past those of a
 * sanitizer or the program, which don't know the control thread. Only realloc and free stay, since
 * the hooks call them for the program. */
void rebind_agent_to_libc(void);
