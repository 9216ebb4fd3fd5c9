#include "profilers/heap/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

#include "os/glibc.h"
#include "os/modules.h"
#include "os/next.h"
#include "profilers/heap/compiled_in.h"
#include "profilers/heap/early_blocks.h"
#include "profilers/heap/hooks.h"
#include "profilers/heap/tracker.h"

struct allocator real;
static struct failure why_not_hooked;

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
};

void *allocator_original(const char *symbol)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(symbol, functions[i].symbol) == 0)
            return *(void **)functions[i].pointer_to_function;
    return NULL;
}

static bool in_one_object(const void *one, const void *other)
{
    struct found_object first, second;
    return glibc_find_object(one, &first) && glibc_find_object(other, &second) &&
           first.map == second.map;
}

static bool allocator_is_beside(const void *landmark)
{
    return in_one_object(real.hot.malloc, landmark) && in_one_object(real.hot.calloc, landmark) &&
           in_one_object(real.hot.realloc, landmark) && in_one_object(real.hot.free, landmark);
}

/* The first call comes before the program has threads: creating one allocates. No memory is kept
 * ready for dlsym: it allocates only before glibc 2.34, and then does without if calloc fails. */
bool allocator_bind(void)
{
    static bool binding;
    if (real.bound || binding)
        return real.bound;
    binding = true;
    int saved_errno = errno;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        *(void **)functions[i].pointer_to_function = next_definition(functions[i].symbol);
    real.bound = true;
    hooks_route(&general_calls); /* until allocator_identify(), for early_blocks.h */
    errno = saved_errno;
    return true;
}

/* A program that isn't position-independent may lend malloc an address without defining it. */
static bool is_defined_elsewhere(void *function, Dl_info *where)
{
    const ElfW(Sym) *symbol = NULL;
    return !modules_is_agent((uintptr_t)function) &&
           dladdr1(function, where, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

static bool check_hooks(struct failure *why_not)
{
    Dl_info where;
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    if (!is_defined_elsewhere(first, &where) || hooks_are_reached_by((void *(*)(size_t))first))
        return true;
    struct found_object object;
    if (glibc_find_object(first, &object) && object.map->l_prev)
        return fail_with(why_not,
                         "malloc comes from %s, which is loaded before the agent; put the agent "
                         "first in LD_PRELOAD",
                         where.dli_fname);
    real.program_defines_malloc = true;
    return true;
}

void allocator_identify(void)
{
    allocator_bind();
    early_blocks_end();
    hooks_route(&real.hot);
    check_hooks(&why_not_hooked);
    real.is_glibc = allocator_is_beside(gnu_get_libc_version());
    real.never_nests = real.is_glibc;
    static const char *const landmarks[] = {"mallctl", "mi_version", "tc_version"};
    for (size_t i = 0; !real.never_nests && i < COUNT_OF(landmarks); i++) {
        real.never_nests = allocator_is_beside(dlsym(RTLD_DEFAULT, landmarks[i]));
        dlerror();
    }
}

bool allocator_is_hooked(struct failure *why_not)
{
    if (real.program_defines_malloc && !compiled_in_prepare())
        return fail_with(why_not,
                         "the program has an allocator compiled in, which is left alone: %s; link "
                         "the allocator as a shared library",
                         compiled_in_problem() ?: "it can't be found");
    return !why_not_hooked.message[0] || fail_with(why_not, "%s", why_not_hooked.message);
}
