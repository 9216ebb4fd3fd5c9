/* Counting through an allocator that is compiled into the program, by patching its entry points.
 * Those call each other, so only the outermost call counts. */
#pragma once

#include <stdint.h>

#include "util/failure.h"

void compiled_in_forbid(void);

/* Looks for one, once. False if there is none, or else if it can't be used; only then is there a
 * reason. */
bool compiled_in_prepare(void);
const char *compiled_in_problem(void);

/* Patches it, if there is one. */
bool compiled_in_install(struct failure *failure);

/* Whether an address is in one of the functions by which it maps memory for itself. */
bool compiled_in_maps_at(uintptr_t code);

/* Whether the program has an mmap of its own too, as tcmalloc brings. */
bool compiled_in_hides_mappings(void);

/* Whether it is none that we know, so that the compiler may have inlined some calls. */
bool compiled_in_is_programs_own(void);
