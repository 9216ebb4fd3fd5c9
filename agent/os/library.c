#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

#include "util/self.h"

void *library_open(const char *soname)
{
    self_enter();
    /* libprofiler needs both libstdc++ and libunwind. Loaded in one group, the first binds its
     * exception calls to the second, and C++ that the host loads later aborts on a throw. */
    if (strstr(soname, "libprofiler"))
        dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    self_leave();
    return handle;
}
