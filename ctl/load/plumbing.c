#include "load/plumbing.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "model/names.h"

/* Each list holds shell patterns, each followed by a space. */

/* The C++ and Rust standard libraries. */
static const char library[] = "std::* __gnu_cxx::* operator?new* alloc::* core::* hashbrown::* "
                              "__rust_* __rdl_* __rg_* __rustc::* __rustc[[]* ";

/* Rust's library traits whose methods are the library's code for any type, the user's too. */
static const char library_methods[] =
    "alloc::* [<]* core::convert::*Into* core::alloc::* std::alloc::* "
    "core::iter::adapters::* core::iter::*::Iterator>::collect* "
    "std::io::Write>::write_fmt std::io::Read>::read_to_* ";

/* All that runs under these is an allocator's work. */
static const char allocators[] =
    "<*?as?core::alloc::*GlobalAlloc>::* <*?as?std::alloc::GlobalAlloc>::* "
    "*<impl?core::alloc::*GlobalAlloc?for?*>::* __rust_*alloc* __rg_* __rustc*::__rust_*alloc* "
    "[mc]alloc realloc malloc_default imalloc* prof_backtrace* je_* _rjem_* ";

/* Library functions that only run a closure of the user's. Without debug information, they hold
 * what was inlined from it. */
static const char invokers[] =
    "std::*::__rust_begin_short_backtrace* *vtable.shim* *shim:vtable* "
    "std::thread::_State_impl<*>::_M_run std::_Function_handler<*>::_M_invoke ";

/* Where a thread begins. These never ask for memory on the program's behalf. */
static const char thread_starts[] = "start_thread thread_start clone clone3 __clone* __GI___clone* "
                                    "_start __libc_start_* ";

/* Functions that only pass a request on. */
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

static bool is_listed(const char *list, const char *name)
{
    for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
        char pattern[80] = "";
        if (list[0] == name[0] || list[0] == '*' || list[0] == '[')
            memcpy(pattern, list, end - list);
        if (pattern[0] && fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

/* A Rust method is "<Type as Trait>::method". The user's code implements a trait of the user's, or
 * most library traits for a type of the user's. */
static bool is_in_library(const char *name)
{
    if (name[0] != '<')
        return is_listed(library, name);
    const char *trait = NULL;
    int depth = 0;
    for (const char *at = name; *at && !trait && (depth > 0 || at == name); at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        trait = depth == 1 && starts_with(at, " as ") ? at + strlen(" as ") : NULL;
    }
    if (trait && is_listed(library_methods, trait))
        return true;
    const char *type = name + strspn(name, "<&");
    type += starts_with(type, "mut ") ? strlen("mut ") : 0;
    bool is_built_in = strchr("[(*", type[0]) || type[strcspn(type, ":<> ")] != ':';
    return (is_built_in || is_listed(library, type)) && (!trait || is_listed(library, trait));
}

bool plumbing_is_known(const char *name)
{
    const char *stem = name_stem(name);
    return (is_in_library(name) && !is_listed(invokers, stem)) || is_listed(wrappers, stem) ||
           is_listed(allocators, name);
}

bool plumbing_is_runtime(const char *name)
{
    return (is_in_library(name) && !is_listed(invokers, name_stem(name))) ||
           is_listed(thread_starts, name);
}

bool plumbing_is_allocator_library(const char *path)
{
    return is_listed("libjemalloc* libtcmalloc* libmimalloc* ", basename(path));
}

enum role { IS_PLUMBING = 1, IS_WRAPPER = 2, IS_ALLOCATOR = 4, IS_THREAD_START = 8 };

static unsigned role_of(const struct function *function)
{
    const char *name = function->name;
    /* With debug information, a trait's default method is known by its file. */
    bool is_rusts = name[0] == '<' && (strstr(function->file, "/library/core/src/") ||
                                       strstr(function->file, "/library/alloc/src/"));
    if (plumbing_is_allocator_library(function->object) || is_rusts || plumbing_is_known(name) ||
        (function->unnamed && strstr(function->object, "/libstdc++.")))
        return IS_PLUMBING | IS_WRAPPER * is_listed(wrappers, name_stem(name)) |
               IS_ALLOCATOR * is_listed(allocators, name);
    return IS_THREAD_START * is_listed(thread_starts, name);
}

static unsigned role_of_node(const struct profile *profile, uint32_t node, unsigned own,
                             unsigned callers)
{
    uint32_t parent = profile->nodes.items[node].parent;
    const struct function *function = node_function(profile, node);
    if (callers & IS_ALLOCATOR)
        return IS_ALLOCATOR | IS_PLUMBING;
    if (!function->unnamed)
        return own;
    /* In a stripped binary, a wrapper's helpers and a thread's start have no name to know them by.
     */
    if (callers & IS_WRAPPER &&
        node_frame(profile, parent)->module == node_frame(profile, node)->module)
        return IS_PLUMBING;
    bool is_outermost = parent == NONE || callers & IS_THREAD_START;
    return is_outermost && strstr(function->object, "/libc.") ? IS_THREAD_START : own;
}

void plumbing_skip(struct profile *profile, const struct word_list *patterns)
{
    AUTO_FREE bool *named = patterns_mark(profile, patterns);
    AUTO_FREE uint8_t *function_roles = xcalloc(profile->functions.count, 1);
    for (size_t i = 0; i < profile->functions.count; i++)
        function_roles[i] = role_of(&profile->functions.items[i]) | IS_PLUMBING * named[i];

    /* By node: the innermost node at or above it that is not plumbing. Where that would be a
     * thread's start, it is the library function that the thread began with. */
    AUTO_FREE uint32_t *requester = id_array(profile->nodes.count);
    AUTO_FREE uint8_t *roles = xcalloc(profile->nodes.count, 1);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        unsigned callers = parent == NONE ? 0 : roles[parent];
        roles[i] =
            role_of_node(profile, i, function_roles[node_frame(profile, i)->function], callers);
        requester[i] = !(roles[i] & IS_PLUMBING) || callers & IS_THREAD_START ? i
                       : parent != NONE                                       ? requester[parent]
                                                                              : NONE;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t *node = &profile->samples.items[i].node;
        *node = requester[*node] == NONE ? *node : requester[*node];
    }
}
