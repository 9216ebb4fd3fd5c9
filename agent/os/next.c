#include "os/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "os/redirect.h"
#include "os/stand_ins.h"
#include "util/self.h"

extern struct next_entry __start_next_entries[] HIDDEN;
extern struct next_entry __stop_next_entries[] HIDDEN;

static _Atomic bool any_is_missing;

/* The loader lists preloaded objects before itself, and those of dlopen after. */
bool agent_is_attached(void)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC && map->l_addr != _r_debug.r_ldbase)
        map = map->l_next;
    return map && map->l_ld != _DYNAMIC;
}

void *next_definition(const char *symbol)
{
    void *original = redirect_original(symbol);
    return original ? original : dlsym(RTLD_NEXT, symbol);
}

void *next_find(struct next_entry *entry)
{
    int saved_errno = errno;
    self_enter();
    void *function = next_definition(entry->name);
    if (!function)
        dlerror(); /* or the program would find this error */
    any_is_missing |= !function;
    entry->function = function ? function : stand_in_for(entry->name);
    self_leave();
    errno = saved_errno;
    return entry->function;
}

void next_find_all(void)
{
    for (struct next_entry *entry = __start_next_entries; entry < __stop_next_entries; entry++)
        next_function(entry);
}

bool next_any_is_missing(void)
{
    return any_is_missing;
}

bool next_is_missing(const char *symbol)
{
    if (!any_is_missing)
        return false;
    for (struct next_entry *entry = __start_next_entries; entry < __stop_next_entries; entry++)
        if (strcmp(entry->name, symbol) == 0)
            return entry->function == stand_in_for(symbol);
    return false;
}
