/* A function's name from DWARF, spelled as its symbol would be once demangled.
 *
 * GCC gives no mangled name to C++ functions with internal linkage. When one is inlined, its name
 * has to be put together from its scopes and parameter types, or it would not match the same
 * function in a build that calls it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "model/profile.h"

/* A cache. Zero it to begin with. */
struct dwarf_names {
    struct id_map ids; /* by the entry's address */
    VECTOR(const char *) names;
    int depth;
};

const char *dwarf_function_name(struct dwarf_names *names, Dwarf_Die *function) NEVER_NULL;
void dwarf_names_free(struct dwarf_names *names);
