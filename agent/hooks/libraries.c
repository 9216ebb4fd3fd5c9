/* Keeps the module list and the unwind rules in step with the libraries that the program closes. */
#include <dlfcn.h>

#include "os/next.h"
#include "unwind/rules.h"
#include "unwind/unloading.h"

/* The first refresh enters the library while it is still there, for profiles that point into it. */
EXPORT int dlclose(void *handle)
{
    modules_refresh();
    unloading_begin();
    int result = NEXT(dlclose)(handle);
    modules_refresh();
    rules_forget_unloaded();
    unloading_end();
    return result;
}
