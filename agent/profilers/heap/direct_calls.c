#include "profilers/heap/direct_calls.h"

#include "os/got.h"
#include "os/objects.h"
#include "util/compiler.h"

enum { OBJECTS_MAX = 64 };

static struct dl_phdr_info objects[OBJECTS_MAX] LARGE;
static size_t count;
static bool is_listed, is_bound, is_stuck;

static struct change {
    struct hot_calls from, to;
} binding;

/* Lists the objects before the loader itself. They can't be unloaded: all that dlopen adds comes
 * after it. */
static void list(const struct dl_phdr_info *object, void *unused)
{
    (void)unused;
    is_listed |= object->dlpi_addr == _r_debug.r_ldbase;
    if (!is_listed && count < OBJECTS_MAX && !objects_is_agent(object))
        objects[count++] = *object;
}

static void *choose(const char *symbol, void *current, void *context)
{
    const struct change *change = context;
    (void)symbol;
    return current == change->from.malloc    ? (void *)change->to.malloc
           : current == change->from.calloc  ? (void *)change->to.calloc
           : current == change->from.realloc ? (void *)change->to.realloc
           : current == change->from.free    ? (void *)change->to.free
                                             : NULL;
}

static bool apply(struct change change)
{
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        whole &= got_redirect_calls(&objects[i], choose, &change);
    return whole;
}

void direct_calls_bind(const struct hot_calls *exported, const struct hot_calls *hooks)
{
    if (!is_listed)
        objects_each(list, NULL);
    if (!is_listed)
        count = 0;
    if (is_stuck)
        return;
    binding = (struct change){*exported, *hooks};
    is_bound = true;
    apply(binding);
}

void direct_calls_undo(void)
{
    is_stuck |= is_bound && !apply((struct change){binding.to, binding.from});
    is_bound = false;
}

bool direct_calls_are_stuck(void)
{
    return is_stuck;
}
