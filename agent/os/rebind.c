#include "os/rebind.h"

#include <errno.h>
#include <string.h>

#include "os/exports.h"
#include "os/object.h"
#include "os/objects.h"
#include "util/clock.h"

#define REBIND_TIMEOUT (500 * MILLISECOND)

struct walk {
    object_filter *defines;
    got_chooser *choose;
    void *context;
    int error;
};

static void turn_definition(const struct exported *function, void *context)
{
    struct walk *walk = context;
    void *wanted = walk->choose(function->name, function->address, walk->context);
    if (wanted && !exports_move(function, wanted))
        walk->error = errno;
}

static void turn_definitions(const struct dl_phdr_info *object, void *context)
{
    struct walk *walk = context;
    if (walk->defines(object))
        exports_visit(object, turn_definition, walk);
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
bool rebind(object_filter *defines, got_chooser *choose, void *context)
{
    struct walk walk = {defines, choose, context, 0};
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + REBIND_TIMEOUT;
    while (!(objects_each(turn_definitions, &walk) && objects_each_backward(turn_imports, &walk)) &&
           !walk.error)
        if (!sleep_briefly(deadline))
            walk.error = EBUSY;
    errno = walk.error;
    return walk.error == 0;
}

static void *choose_from_libc(const char *symbol, void *current, void *libc)
{
    struct exported function;
    bool stays = object_segment(libc, current) || strcmp(symbol, "realloc") == 0 ||
                 strcmp(symbol, "free") == 0;
    return !stays && exports_find(libc, symbol, &function) ? function.address : NULL;
}

void rebind_agent_to_libc(void)
{
    struct dl_phdr_info agent, libc;
    if (objects_find(_DYNAMIC, &agent) && objects_find_libc(&libc))
        got_redirect(&agent, choose_from_libc, &libc);
}
