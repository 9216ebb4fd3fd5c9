#include "os/glibc.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/exports.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/signal_context.h"
#include "util/arch.h"

bool glibc_find_object(const void *address, struct found_object *found)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return false;
    *found = (struct found_object){object.dlfo_link_map, (uintptr_t)object.dlfo_map_start,
                                   (uintptr_t)object.dlfo_map_end, object.dlfo_eh_frame};
    return true;
}

const char *error_text(int error)
{
    const char *text = strerrordesc_np(error);
    return text ? text : "Unknown error";
}

const char *glibc_signal_name(int signal)
{
    return sigabbrev_np(signal);
}

uintptr_t glibc_main_stack_end(void)
{
    extern void *__libc_stack_end;
    return (uintptr_t)__libc_stack_end;
}

bool glibc_may_unload(const struct link_map *map)
{
    return map->l_name && strstr(map->l_name, "/gconv/");
}

/* abort() calls raise(), whose frames are small, so its return address is near the stack's top. */
bool glibc_is_aborting(const siginfo_t *info, const void *context)
{
    enum { WORDS_SEARCHED = 64 };
    struct dl_phdr_info libc;
    struct exported function;
    if (info->si_code != SI_TKILL || info->si_pid != getpid() || !objects_find_libc(&libc) ||
        !object_segment(&libc, (const void *)signal_context_pc(context)) ||
        !exports_find(&libc, "abort", &function))
        return false;
    const uintptr_t *stack = (const uintptr_t *)signal_context_sp(context);
    for (size_t i = 0; i < WORDS_SEARCHED; i++)
        if (arch_code_address(stack[i]) - (uintptr_t)abort - 1 < function.symbol->st_size)
            return true;
    return false;
}
