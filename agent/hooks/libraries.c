#include "hooks/libraries.h"

#include <dlfcn.h>

#include "os/exports.h"
#include "os/next.h"
#include "os/objects.h"
#include "os/unloading.h"
#include "profilers/backends.h"
#include "unwind/rules.h"
#include "util/self.h"

/* Only the refresh notices a library that another has replaced already. */
static void catch_up(void)
{
    /* Before glibc 2.35 this makes system calls, whose time is not the program's. */
    self_enter();
    modules_drop_unloaded();
    self_leave();
    modules_refresh();
    rules_forget_unloaded();
}

/* The refresh enters the library while it is still there, for profiles that point into it. */
static int close_library(int (*next)(void *handle), void *handle)
{
    modules_refresh();
    NOTIFY_BACKENDS(before_unload);
    unloading_begin();
    int result = next(handle);
    unloading_end(catch_up);
    return result;
}

EXPORT int dlclose(void *handle)
{
    return close_library(NEXT(dlclose), handle);
}

static int (*libc_dlclose)(void *handle);

static int inner_dlclose(void *handle)
{
    return close_library(libc_dlclose, handle);
}

void libraries_hook_libc(void)
{
    struct dl_phdr_info library;
    struct exported function;
    if (!objects_find(dlerror, &library) || !exports_find(&library, "dlclose", &function))
        return;
    libc_dlclose = function.address;
    exports_move(&function, inner_dlclose);
}
