#include "base/next.h"

#include <dlfcn.h>
#include <errno.h>

#include "attach/attach.h"

extern struct next_entry __start_next_entries[] __attribute__((visibility("hidden")));
extern struct next_entry __stop_next_entries[] __attribute__((visibility("hidden")));

void *next_find(struct next_entry *entry)
{
    int saved_errno = errno;
    self_enter();
    entry->function =
        attach_is_late() ? attach_original(entry->name) : dlsym(RTLD_NEXT, entry->name);
    self_leave();
    errno = saved_errno;
    return entry->function;
}

void next_find_all(void)
{
    for (struct next_entry *entry = __start_next_entries; entry < __stop_next_entries; entry++)
        next_function(entry);
}
