#include "control/libev.h"

#include <dlfcn.h>

#include "control/command_lock.h"
#include "os/descriptor.h"
#include "os/library.h"

struct libev libev;

bool libev_load(struct failure *failure)
{
    static bool loaded;
    if (loaded)
        return true;
    command_lock_set_loading(true);
    descriptor_hold_begin();
    void *library = library_open("libev.so.4");
    descriptor_hold_end();
#define FIND(name) &&(libev.name = dlsym(library, "ev_" #name))
    loaded = library LIBEV_FUNCTIONS(FIND);
    command_lock_set_loading(false);
    return loaded || fail_with(failure, "cannot load libev: %s; install libev4", dlerror());
}
