#include "os/glibc.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/exports.h"
#include "os/link_maps.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/signal_context.h"
#include "util/arch.h"

/* glibc's struct dl_find_object, which the headers lack before 2.35. */
struct loader_answer {
    unsigned long long flags;
    uintptr_t start, end;
    const struct link_map *map;
    const void *eh_frame_header;
    unsigned long long reserved[7];
};

/* Weak, so that an agent built against an older glibc uses it wherever it exists. */
extern int ask_loader(const void *address, struct loader_answer *answer) __asm__("_dl_find_object")
    __attribute__((weak));

bool glibc_find_object(const void *address, struct found_object *found)
{
    if (!ask_loader) {
        if (!link_maps_find(address, found))
            return false;
        found->eh_frame_header = link_maps_eh_frame_header(found->map);
        return true;
    }
    struct loader_answer answer;
    if (ask_loader(address, &answer) != 0)
        return false;
    *found = (struct found_object){answer.map, answer.start, answer.end, answer.eh_frame_header};
    return true;
}

bool glibc_has_object(const void *address)
{
    struct found_object found;
    return ask_loader ? glibc_find_object(address, &found) : link_maps_find(address, &found);
}

bool glibc_is_usable(struct failure *why_not)
{
    const char *version = gnu_get_libc_version();
    if (!glibc_has_object(_DYNAMIC) || !glibc_has_object(version))
        return fail_with(why_not,
                         "the agent can't read the list of libraries of this glibc (%s), so it "
                         "profiles nothing",
                         version);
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
