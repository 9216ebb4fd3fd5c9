#include "load/plumbing.h"

#include <fnmatch.h>
#include <string.h>

#include "model/names.h"

static const char *const library_prefixes[] = {
    "std::",   "__gnu_cxx::", "operator new", "alloc::",   "core::",   "hashbrown::",
    "__rust_", "__rdl_",      "__rg_",        "__rustc::", "__rustc[",
};

/* Shell patterns, each followed by a space. They name functions that only pass a request on. */
static const char wrappers[] =
    /* C libraries and allocators */
    "[mc]alloc realloc reallocarray posix_memalign aligned_alloc memalign valloc pvalloc strdup "
    "strndup wcsdup __strdup __strndup __libc_*alloc* __GI_*alloc __GI___strdup [mr]allocx "
    "je_*alloc* tc_*alloc* tc_new* mi_*alloc* mi_new* "
    /* gnulib, libiberty, git, OpenSSH and many more */
    "x[mcz]alloc xrealloc xreallocarray xnmalloc x2realloc x2nrealloc xmallocz xstrdup xstrndup "
    "xmemdup xmemdupz do_xmalloc e[mc]alloc erealloc "
    /* redis */
    "z[mc]alloc* zrealloc* ztry*alloc* zstrdup "
    /* GLib, Qt, OpenSSL, FFmpeg, talloc */
    "g_malloc* g_realloc* g_try_*alloc* g_slice_alloc* g_strdup g_strndup g_memdup* "
    "QArrayData::*allocate* CRYPTO_*alloc CRYPTO_strdup av_*alloc av_mallocz av_*alloc_array "
    "talloc_* _talloc* __talloc* "
    /* nginx, PostgreSQL, SQLite */
    "ngx_alloc ngx_calloc ngx_memalign pg_malloc* pg_realloc pg_strdup sqlite3Malloc* "
    "sqlite3Realloc sqlite3MemMalloc sqlite3MemRealloc sqlite3_malloc* sqlite3_realloc* "
    "sqlite3DbMalloc* sqlite3DbRealloc* mallocWithAlarm dbMallocRawFinish "
    /* Python, Lua, Ruby, Perl, jq */
    "PyMem_*alloc _PyMem_*alloc PyObject_*alloc _PyObject_*alloc l_alloc luaM_*alloc_ "
    "luaM_growaux_ ruby_x*alloc* objspace_x*alloc* Perl_safesys*alloc jv_mem_*alloc* "
    "jv_mem_strdup "
    /* profctl.h */
    "profctl_pool_alloc ";

static bool is_wrapper(const char *name)
{
    if (!strstr(name, "lloc") && !strstr(name, "dup") && !strstr(name, "align") &&
        !strstr(name, "_new") && !strstr(name, "growaux"))
        return false;
    AUTO_FREE char *patterns = xstrdup(wrappers);
    const char *stem = name_stem(name);
    for (char *rest = patterns; *rest;)
        if (fnmatch(strsep(&rest, " "), stem, 0) == 0)
            return true;
    return false;
}

static bool is_in_library(const char *name)
{
    /* A Rust method "<Type as Trait>::m" is its type's; for "T" or "[u8]", its trait's. */
    if (name[0] == '<') {
        name += strspn(name, "<&");
        name += strncmp(name, "mut ", 4) == 0 ? 4 : 0;
        const char *trait = strstr(name, " as ");
        if (name[strcspn(name, ":<> ")] != ':')
            name = trait ? trait + strlen(" as ") : "core::";
    }
    for (size_t i = 0; i < COUNT_OF(library_prefixes); i++)
        if (strncmp(name, library_prefixes[i], strlen(library_prefixes[i])) == 0)
            return true;
    return false;
}

bool plumbing_is_known(const char *name)
{
    return is_in_library(name) || is_wrapper(name);
}

void plumbing_skip(struct profile *profile, const struct word_list *patterns)
{
    AUTO_FREE bool *plumbing = patterns_mark(profile, patterns);
    AUTO_FREE bool *wraps = xcalloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        wraps[i] = is_wrapper(function->name);
        plumbing[i] |= wraps[i] || is_in_library(function->name) ||
                       (function->unnamed && strstr(function->object, "/libstdc++."));
    }
    /* By node: the innermost node at or above it that is not plumbing. */
    AUTO_FREE uint32_t *requester = id_array(profile->nodes.count);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        const struct frame *frame = node_frame(profile, i);

        /* In a stripped binary, a wrapper's own helper has no name to know it by. */
        bool is_helper = parent != NONE && node_function(profile, i)->unnamed &&
                         wraps[node_frame(profile, parent)->function] &&
                         node_frame(profile, parent)->module == frame->module;
        requester[i] = !plumbing[frame->function] && !is_helper ? i
                       : parent != NONE                         ? requester[parent]
                                                                : NONE;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t *node = &profile->samples.items[i].node;
        *node = requester[*node] == NONE ? *node : requester[*node];
    }
}
