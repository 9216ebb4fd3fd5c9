#include "profilers/heap/pool_patches.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "os/patch.h"
#include "profilers/heap/tracker.h"
#include "util/compiler.h"

enum { PATCHES_MAX = 256 };

/* The size is one argument, or the product of two; or it is that of a string. They count from 1. */
static const struct pool_function {
    const char *pool, *name;
    uint8_t size, times;
    bool is_string;
} known[] = {
    {"postgresql", "palloc", 1, 0, false},
    {"postgresql", "palloc0", 1, 0, false},
    {"postgresql", "palloc_extended", 1, 0, false},
    {"postgresql", "repalloc", 2, 0, false},
    {"postgresql", "repalloc_extended", 2, 0, false},
    {"postgresql", "repalloc_huge", 2, 0, false},
    {"postgresql", "MemoryContextAlloc", 2, 0, false},
    {"postgresql", "MemoryContextAllocZero", 2, 0, false},
    {"postgresql", "MemoryContextAllocZeroAligned", 2, 0, false},
    {"postgresql", "MemoryContextAllocExtended", 2, 0, false},
    {"postgresql", "MemoryContextAllocHuge", 2, 0, false},
    {"nginx", "ngx_palloc", 2, 0, false},
    {"nginx", "ngx_pnalloc", 2, 0, false},
    {"nginx", "ngx_pcalloc", 2, 0, false},
    {"nginx", "ngx_pmemalign", 2, 0, false},
    {"apr", "apr_palloc", 2, 0, false},
    {"talloc", "_talloc", 2, 0, false},
    {"talloc", "_talloc_zero", 2, 0, false},
    {"talloc", "talloc_named", 2, 0, false},
    {"talloc", "talloc_named_const", 2, 0, false},
    {"talloc", "_talloc_memdup", 3, 0, false},
    {"talloc", "_talloc_array", 2, 3, false},
    {"talloc", "_talloc_zero_array", 2, 3, false},
    {"talloc", "talloc_strdup", 2, 0, true},
};

/* A thread may still be in a patch of an earlier attach, so entries are never reused for another.
 */
static struct patch patches[PATCHES_MAX] LARGE;
static struct pool_function functions[PATCHES_MAX] LARGE;
static size_t first, count;
static char prepared_list[256];
static struct failure problem; /* with functions that the program does have */

static _Thread_local struct {
    const struct pool_function *function;
    const uintptr_t *frame;
    uintptr_t return_address;
} last_call;

/* One function of the pool's may call another, or jump to it. */
static bool is_nested(const struct pool_function *function, const uintptr_t *frame)
{
    bool nested = function != last_call.function && frame == last_call.frame &&
                  frame[1] == last_call.return_address;
    last_call.function = nested ? last_call.function : function;
    last_call.frame = frame;
    last_call.return_address = frame[1];
    for (size_t i = first; i < count; i++)
        nested |= frame[1] - patches[i].function < patches[i].size && &functions[i] != function;
    return nested;
}

/* The cache is shared with malloc, which may be called from the very same frame. So a pool's key
 * has a bit that no return address has. */
static struct site *find_site(struct heap_thread *thread, struct caller caller, size_t size)
{
    struct cache_miss *miss = &thread->miss;
    struct cache_key key = cache_first_key(caller, size ? size : 1);
    key.what ^= (uint64_t)1 << 47;
    const struct cache_entry *entry = cache_find(&thread->cache, key, caller, miss);
    if (entry)
        return entry->site;
    uint32_t site =
        thread_find_site(thread, caller, size_class_of(size) | SITE_POOL << SITE_KIND_SHIFT);
    if (site != SITE_NONE && cache_wants(&thread->cache, site) && thread->walker.proven)
        cache_add(&thread->cache, miss, &thread->walker, caller, site);
    return site == SITE_NONE ? NULL : site_at(site);
}

static void count_call(struct patch_registers *registers, const uintptr_t *frame, void *context)
{
    const struct pool_function *function = context;
    struct heap_thread *thread =
        tracker_mode() == HEAP_OFF || is_nested(function, frame) ? NULL : account_enter();
    if (!thread)
        return;
    size_t size = registers->arguments[function->size - 1];
    if (function->is_string)
        size = size ? strlen((const char *)size) + 1 : 0;
    if (function->times)
        size *= (uint32_t)registers->arguments[function->times - 1];
    struct site *site = find_site(thread, (struct caller){frame, (uintptr_t)(frame + 2)}, size);
    if (site) {
        site->allocated.blocks++;
        site->allocated.bytes += size;
    }
    account_leave();
}

struct search {
    const struct pool_function *wanted;
    size_t wanted_count;
    const char *pool; /* or NULL for one function of the user's */
    struct failure *failure;
    bool found, failed;
};

static bool add_if_wanted(const char *symbol, uintptr_t address, size_t size, void *pointer)
{
    struct search *search = pointer;
    for (const struct pool_function *each = search->wanted;
         each < search->wanted + search->wanted_count; each++) {
        if ((search->pool && strcasecmp(each->pool, search->pool) != 0) ||
            !function_is_named(symbol, each->name))
            continue;
        search->found = true;
        if (strstr(symbol, ".constprop") || strstr(symbol, ".isra"))
            search->failed |= !fail_with(
                search->failure, "cannot patch %s safely: the compiler has changed its parameters",
                symbol);
        else if (count == PATCHES_MAX)
            search->failed |= !fail_with(
                search->failure, "at most %d functions of pools can be patched", PATCHES_MAX);
        else if (patch_locate(patches + first, count - first, each->name, address, size))
            functions[count++] = *each;
        return true;
    }
    return false;
}

static bool find_pool(char *word, struct failure *failure)
{
    char *colon = strrchr(word, ':');
    struct pool_function own = {.name = word, .size = colon ? colon[1] - '0' : 0};
    struct search search = {known, COUNT_OF(known), word, failure, false, false};
    if (colon && (own.size < 1 || own.size > 6 || colon[2]))
        return fail_with(failure, "in the pool %s, the size must be one of the arguments 1 to 6",
                         word);
    if (colon) {
        *colon = '\0';
        search = (struct search){&own, 1, NULL, failure, false, false};
    }
    functions_each(add_if_wanted, &search);
    if (!search.found)
        return fail_with(failure,
                         "the program has no %s \"%s\": it may be stripped or inlined, or in a "
                         "library that isn't loaded yet",
                         colon ? "function" : "function of the pool", word);
    return !search.failed;
}

static bool prepare(const char *list, struct failure *failure)
{
    char words[sizeof(prepared_list)], *rest = words;
    prepared_list[0] = '\0';
    first = count;
    if ((size_t)snprintf(words, sizeof(words), "%s", list) >= sizeof(words))
        return fail_with(failure, "the list of pools is longer than %zu bytes", sizeof(words) - 1);
    bool done = true;
    for (char *word; done && (word = strsep(&rest, ","));)
        done = find_pool(word, failure);
    for (size_t i = first; done && i < count; i++) {
        patches[i].style = PATCH_OBSERVE;
        patches[i].handler = count_call;
        patches[i].context = &functions[i];
        patches[i].calls_library = functions[i].pool != NULL;
        done = patch_prepare(&patches[i], failure);
    }
    if (done)
        snprintf(prepared_list, sizeof(prepared_list), "%s", list);
    return done;
}

bool pool_patches_install(const char *list, struct failure *failure)
{
    if (strcmp(list, prepared_list) != 0 && pool_patches_are_installed())
        return fail_with(failure, "the pools %s are being counted already", prepared_list);
    rules_keep_for_ever();
    bool is_prepared = strcmp(list, prepared_list) == 0 || prepare(list, failure);
    bool done = is_prepared && patches_install(patches + first, count - first, failure);
    problem = !done && count > first ? *failure : (struct failure){0};
    if (!is_prepared)
        count = first;
    if (!done)
        prepared_list[0] = '\0';
    return done;
}

const char *pool_patches_problem(void)
{
    return problem.message[0] ? problem.message : NULL;
}

void pool_patches_forget_problem(void)
{
    problem.message[0] = '\0';
}

bool pool_patches_are_installed(void)
{
    return count > first && patches[first].is_installed;
}
