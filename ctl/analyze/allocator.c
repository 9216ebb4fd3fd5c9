#include "analyze/allocator.h"

#include "base/text.h"
#include "load/plumbing.h"
#include "model/stack.h"

static const char *const entry_points[] = {
    "malloc", "calloc",  "realloc",  "reallocarray",  "free",           "cfree",
    "valloc", "pvalloc", "memalign", "aligned_alloc", "posix_memalign", "malloc_trim",
};

/* glibc's debug information names the entry points so. */
static const char *const aliases[] = {"__GI_", "__libc_", "__"};

/* C++'s operators, glibc's insides for stacks that were cut short, and allocators compiled in. */
static const char *const prefixes[] = {
    "operator new", "operator delete", "_int_malloc", "_int_free",  "_int_realloc", "_mid_memalign",
    "je_",          "_rjem_",          "mi_malloc",   "mi_free",    "_mi_",         "tc_malloc",
    "tc_free",      "tc_new",          "tc_delete",   "tcmalloc::", "mallocx",      "rallocx",
    "sdallocx"};

static bool is_allocator(const struct function *function)
{
    const char *name = function->name;
    if (plumbing_is_allocator_library(function->object))
        return true;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (starts_with(name, aliases[i]))
            name += strlen(aliases[i]);
    for (size_t i = 0; i < COUNT_OF(entry_points); i++)
        if (strcmp(name, entry_points[i]) == 0)
            return true;
    return false;
}

bool *allocator_nodes(const struct profile *profile)
{
    AUTO_FREE bool *functions = xcalloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->functions.count; i++)
        functions[i] = is_allocator(&profile->functions.items[i]);
    return tree_mark_under(profile, functions);
}
