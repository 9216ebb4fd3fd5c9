#include "heap/bypass.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "attach/attach.h"
#include "attach/exports.h"
#include "base/got.h"
#include "heap/extras.h"
#include "heap/heap.h"

enum { REDIRECTS_MAX = 128 };

struct redirect {
    const char *symbol;
    void *hook, *original;
};

static struct redirect redirects[REDIRECTS_MAX];
static size_t count;
static bool is_closed;

struct pass {
    bool undo, whole;
};

static void add(const char *symbol, void *hook, void *original)
{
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
    void *hook = function->outdated ? NULL : extras_hook(function->name, function->address);
    if (hook)
        add(function->name, hook, function->address);
}

/* After an attach, the standard functions are redirected already. */
static int list_redirects(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    if (got_object_holds(object, redirects) && !attach_is_late())
        exports_visit(object, add_if_standard, unused);
    if (got_object_holds(object, real.hot.malloc) && !real.is_glibc)
        exports_visit(object, add_if_extra, unused);
    return 0;
}

static void *choose(const char *symbol, void *current, void *context)
{
    const struct pass *pass = context;
    for (const struct redirect *redirect = redirects; redirect < redirects + count; redirect++)
        if (current == (pass->undo ? redirect->hook : redirect->original) &&
            strcmp(symbol, redirect->symbol) == 0)
            return pass->undo ? redirect->original : redirect->hook;
    return NULL;
}

static void move_definition(const struct exported *function, void *context)
{
    struct pass *pass = context;
    void *wanted = choose(function->name, function->address, pass);
    if (wanted)
        pass->whole &= exports_move(function, wanted);
}

static int move_definitions(struct dl_phdr_info *object, size_t size, void *pass)
{
    (void)size;
    if (got_object_holds(object, real.hot.malloc) || got_object_holds(object, real.dlclose))
        exports_visit(object, move_definition, pass);
    return 0;
}

static int move_imports(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (got_object_is_relocated(object))
        pass->whole &= got_redirect(object, choose, pass);
    return 0;
}

static bool turn(bool undo)
{
    struct pass pass = {undo, true};
    dl_iterate_phdr(move_definitions, &pass);
    /* dladdr waits for a dlopen that began before that, and may have bound the old address. */
    Dl_info unused;
    dladdr(redirects, &unused);
    dl_iterate_phdr(move_imports, &pass);
    return pass.whole;
}

bool bypass_close(void)
{
    if (is_closed)
        return true;
    if (count == 0)
        dl_iterate_phdr(list_redirects, NULL);
    is_closed = turn(false);
    return is_closed;
}

void heap_restore_calls(void)
{
    turn(true);
    is_closed = false;
}
