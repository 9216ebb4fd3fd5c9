#include "heap/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

#include "attach/attach.h"
#include "base/modules.h"
#include "heap/hooks.h"

struct allocator real;

static const struct {
    const char *symbol;
    void *pointer_to_function;
} functions[] = {
    {"malloc", &real.hot.malloc},
    {"calloc", &real.hot.calloc},
    {"realloc", &real.hot.realloc},
    {"free", &real.hot.free},
    {"memalign", &real.memalign},
    {"aligned_alloc", &real.aligned_alloc},
    {"posix_memalign", &real.posix_memalign},
    {"valloc", &real.valloc},
    {"pvalloc", &real.pvalloc},
    {"dlclose", &real.dlclose},
};

void *allocator_original(const char *symbol)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(symbol, functions[i].symbol) == 0)
            return *(void **)functions[i].pointer_to_function;
    return NULL;
}

static bool in_glibc(void *function)
{
    struct dl_find_object object, libc;
    return _dl_find_object(function, &object) == 0 &&
           _dl_find_object((void *)gnu_get_libc_version(), &libc) == 0 &&
           object.dlfo_link_map == libc.dlfo_link_map;
}

/* The first call comes before the program has threads: creating one allocates. A dlsym that
 * succeeds doesn't allocate since glibc 2.34, so no memory is kept ready for it. */
bool allocator_bind(void)
{
    static bool binding;
    if (real.bound || binding)
        return real.bound;
    binding = true;
    int saved_errno = errno;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        *(void **)functions[i].pointer_to_function = attach_original(functions[i].symbol);
    real.bound = true;
    hooks_route(&real.hot);
    errno = saved_errno;
    return true;
}

void allocator_identify(void)
{
    allocator_bind();
    real.is_glibc = in_glibc(real.hot.malloc) && in_glibc(real.hot.calloc) &&
                    in_glibc(real.hot.realloc) && in_glibc(real.hot.free);
}

/* A program that isn't position-independent may lend malloc an address without defining it. */
static bool is_defined_elsewhere(void *function, Dl_info *where)
{
    const ElfW(Sym) *symbol = NULL;
    return !modules_is_agent((uintptr_t)function) &&
           dladdr1(function, where, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

bool allocator_is_hooked(struct failure *why_not)
{
    Dl_info where;
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    if (!is_defined_elsewhere(first, &where) || hooks_are_reached_by((void *(*)(size_t))first))
        return true;
    struct dl_find_object object;
    if (_dl_find_object(first, &object) == 0 && object.dlfo_link_map->l_prev)
        return fail_with(why_not,
                         "malloc comes from %s, which is loaded before the agent; put the agent "
                         "first in LD_PRELOAD",
                         where.dli_fname);
    return fail_with(why_not, "the program has an allocator compiled in, whose calls can't be "
                              "hooked; link the allocator as a shared library");
}
