#include "os/rebind.h"

#include <dlfcn.h>
#include <errno.h>

#include "os/exports.h"
#include "os/object.h"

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

static int turn_definitions(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct walk *walk = context;
    if (walk->defines(object))
        exports_visit(object, turn_definition, walk);
    return 0;
}

static int turn_imports(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct walk *walk = context;
    if (object_is_relocated(object) && !got_redirect(object, walk->choose, walk->context))
        walk->error = errno;
    return 0;
}

bool rebind(object_filter *defines, got_chooser *choose, void *context)
{
    struct walk walk = {defines, choose, context, 0};
    dl_iterate_phdr(turn_definitions, &walk);
    /* A dlopen that began before that may have bound either address, and dladdr waits for it to
     * end. One that begins later needs no help. */
    Dl_info unused;
    dladdr(&walk, &unused);
    dl_iterate_phdr(turn_imports, &walk);
    errno = walk.error;
    return walk.error == 0;
}
