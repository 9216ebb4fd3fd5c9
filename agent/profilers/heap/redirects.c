#include "profilers/heap/redirects.h"

#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "os/exports.h"
#include "os/next.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/rebind.h"
#include "profilers/heap/allocator.h"
#include "profilers/heap/allocator_hooks.h"
#include "profilers/heap/mappings.h"
#include "util/compiler.h"

enum { REDIRECTS_MAX = 128 };

struct redirect {
    const char *symbol;
    void *hook, *original;
};

static struct redirect redirects[REDIRECTS_MAX] LARGE;
static size_t count;
static bool are_applied;

/* Turns away most of a program's thousands of pointers without a search. */
static bool may_be_listed[1024];

static bool *filter_for(const void *address)
{
    return &may_be_listed[(uintptr_t)address / 16 % COUNT_OF(may_be_listed)];
}

static void add(const char *symbol, void *hook, void *original)
{
    *filter_for(hook) = *filter_for(original) = true;
    if (count < REDIRECTS_MAX)
        redirects[count++] = (struct redirect){symbol, hook, original};
}

static void add_if_standard(const struct exported *function, void *unused)
{
    (void)unused;
    void *original = allocator_original(function->name);
    if (original)
        add(function->name, function->address, original);
}

static void add_if_extra(const struct exported *function, void *unused)
{
    (void)unused;
    void *hook = function->outdated ? NULL : allocator_hook_for(function->name, function->address);
    if (hook)
        add(function->name, hook, function->address);
}

/* tcmalloc stands in front of mmap. Threads had a library of their own before glibc 2.34. */
static void list_mapping_calls(void)
{
    const void *landmarks[] = {real.hot.malloc, gnu_get_libc_version(), pthread_attr_getstack};
    const void *last = NULL;
    struct dl_phdr_info object = {0};
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        if (objects_find(landmarks[i], &object) && object.dlpi_phdr != last)
            mappings_list_hooks(&object, add);
        last = object.dlpi_phdr;
    }
}

static void *choose(const char *symbol, void *current, void *context)
{
    bool undo = *(const bool *)context;
    if (!*filter_for(current))
        return NULL;
    for (const struct redirect *redirect = redirects; redirect < redirects + count; redirect++)
        if (current == (undo ? redirect->hook : redirect->original) &&
            strcmp(symbol, redirect->symbol) == 0)
            return undo ? redirect->original : redirect->hook;
    return NULL;
}

static bool is_allocator_or_libc(const struct dl_phdr_info *object)
{
    return object_segment(object, real.hot.malloc) ||
           object_segment(object, gnu_get_libc_version()) ||
           object_segment(object, pthread_attr_getstack);
}

static bool turn(bool undo)
{
    const char *names[REDIRECTS_MAX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        names[i] = redirects[i].symbol;
    return rebind(is_allocator_or_libc, names, choose, &undo);
}

/* After an attach, the standard functions are redirected already. */
bool redirects_apply(void)
{
    if (are_applied)
        return true;
    struct dl_phdr_info object;
    bool listed = count > 0;
    if (!listed && !agent_is_attached() && objects_find(redirects, &object))
        exports_visit(&object, add_if_standard, NULL);
    if (!listed && !real.is_glibc && objects_find(real.hot.malloc, &object))
        exports_visit(&object, add_if_extra, NULL);
    if (!listed)
        list_mapping_calls();
    are_applied = turn(false);
    return are_applied;
}

void redirects_undo(void)
{
    turn(true);
    are_applied = false;
}
