#include "os/rebind.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "os/exports.h"
#include "os/next.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/stand_ins.h"
#include "util/clock.h"

#define REBIND_TIMEOUT (500 * MILLISECOND)

struct walk {
    object_filter *defines;
    const char *const *names;
    got_chooser *choose;
    void *context;
    int error;
};

static void turn_definitions(const struct dl_phdr_info *object, void *context)
{
    struct walk *walk = context;
    if (walk->defines(object) &&
        !exports_redirect(object, walk->names, walk->choose, walk->context))
        walk->error = errno;
}

static void turn_imports(const struct dl_phdr_info *object, void *context)
{
    struct walk *walk = context;
    if (!objects_is_agent(object) && !got_redirect(object, walk->choose, walk->context))
        walk->error = errno;
}

/* A dlopen that began before the definitions changed may have bound either address, so the walk of
 * the imports has to include its objects. One that begins later needs no help. That walk goes
 * backward: an object that loses its hook for dlclose may then unload those that it has opened. */
bool rebind(object_filter *defines, const char *const *names, got_chooser *choose, void *context)
{
    struct walk walk = {defines, names, choose, context, 0};
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + REBIND_TIMEOUT;
    while (!(objects_each(turn_definitions, &walk) && objects_each_backward(turn_imports, &walk)) &&
           !walk.error)
        if (!sleep_briefly(deadline))
            walk.error = EBUSY;
    errno = walk.error;
    return walk.error == 0;
}

/* Before 2.34, glibc is several libraries. */
static const char *const other_parts[] = {"libpthread.so.0", "libdl.so.2", "librt.so.1"};

struct libc_parts {
    struct dl_phdr_info objects[1 + COUNT_OF(other_parts)]; /* libc.so first */
};

static void note_part(const struct dl_phdr_info *object, void *context)
{
    struct libc_parts *parts = context;
    for (size_t i = 0; i < COUNT_OF(other_parts); i++)
        if (strcmp(basename(object->dlpi_name), other_parts[i]) == 0)
            parts->objects[1 + i] = *object;
}

static void *choose_from_libc(const char *symbol, void *current, void *context)
{
    const struct libc_parts *parts = context;
    struct exported function;
    if (strcmp(symbol, "realloc") == 0 || strcmp(symbol, "free") == 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(parts->objects); i++)
        if (object_segment(&parts->objects[i], current))
            return NULL;
    for (size_t i = 0; i < COUNT_OF(parts->objects); i++)
        if (exports_find(&parts->objects[i], symbol, &function))
            return function.address;
    return current && next_is_missing(symbol) ? stand_in_for(symbol) : NULL;
}

static void *choose_undefined(const char *symbol, void *current, void *agent)
{
    return object_segment(agent, current) && next_is_missing(symbol) ? GOT_UNDEFINED : NULL;
}

static void undefine_imports(const struct dl_phdr_info *object, void *agent)
{
    got_redirect(object, choose_undefined, agent);
}

/* The loader passes over a symbol whose value is 0. */
static void undefine_export(const struct exported *function, void *unused)
{
    (void)unused;
    if (next_is_missing(function->name))
        exports_move(function, (void *)function->object->dlpi_addr);
}

/* A program that finds such a hook, by dlsym or a weak import, would take glibc for a newer one. */
static void withdraw_hooks_of_missing_functions(struct dl_phdr_info *agent)
{
    exports_visit(agent, undefine_export, NULL);
    objects_each(undefine_imports, agent);
}

void rebind_agent_to_libc(void)
{
    struct dl_phdr_info agent;
    struct libc_parts parts = {0};
    if (!objects_find(_DYNAMIC, &agent) || !objects_find_libc(&parts.objects[0]))
        return;
    if (!object_segment(&parts.objects[0], dlerror))
        objects_each(note_part, &parts);
    got_redirect(&agent, choose_from_libc, &parts);
    if (next_any_is_missing() && !agent_is_attached())
        withdraw_hooks_of_missing_functions(&agent);
}
