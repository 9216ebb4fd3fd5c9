#include "profilers/heap/compiled_in.h"

#include <string.h>
#include <sys/auxv.h>

#include "allocators.h"
#include "os/objects.h"
#include "os/patch.h"
#include "os/symbols.h"
#include "profilers/heap/exact.h"
#include "profilers/heap/tracker.h"
#include "util/compiler.h"

enum { PATCHES_MAX = 128, MAPPERS_MAX = 64 };

enum shape { ALLOCATES, ALLOCATES_THROUGH_POINTER, COPIES, RESIZES, RESIZES_IN_PLACE, FREES };

/* The size is one argument, or the product of two. They count from 1. A final * matches any ending.
 */
static const struct entry_point {
    const char *name;
    enum shape shape;
    uint8_t size, times;
} entry_points[] = {
    {"malloc", ALLOCATES, 1, 0},
    {"calloc", ALLOCATES, 1, 2},
    {"memalign", ALLOCATES, 2, 0},
    {"aligned_alloc", ALLOCATES, 2, 0},
    {"valloc", ALLOCATES, 1, 0},
    {"pvalloc", ALLOCATES, 1, 0},
    {"mallocx", ALLOCATES, 1, 0},
    {"zalloc", ALLOCATES, 1, 0},
    {"malloc_aligned", ALLOCATES, 1, 0},
    {"zalloc_aligned", ALLOCATES, 1, 0},
    {"malloc_small", ALLOCATES, 1, 0},
    {"calloc_aligned", ALLOCATES, 1, 2},
    {"zalloc_small", ALLOCATES, 1, 0},
    {"malloc_aligned_at", ALLOCATES, 1, 0},
    {"zalloc_aligned_at", ALLOCATES, 1, 0},
    {"mallocn", ALLOCATES, 1, 2},
    {"new", ALLOCATES, 1, 0},
    {"new_n", ALLOCATES, 1, 2},
    {"new_nothrow", ALLOCATES, 1, 0},
    {"new_aligned", ALLOCATES, 1, 0},
    {"new_aligned_nothrow", ALLOCATES, 1, 0},
    {"_Znwm*", ALLOCATES, 1, 0},
    {"_Znam*", ALLOCATES, 1, 0},
    {"posix_memalign", ALLOCATES_THROUGH_POINTER, 3, 0},
    {"strdup", COPIES, 0, 0},
    {"strndup", COPIES, 0, 0},
    {"realloc", RESIZES, 2, 0},
    {"reallocarray", RESIZES, 2, 3},
    {"realloc_aligned", RESIZES, 2, 0},
    {"reallocn", RESIZES, 2, 3},
    {"rezalloc", RESIZES, 2, 0},
    {"recalloc", RESIZES, 2, 3},
    {"rallocx", RESIZES, 2, 0},
    {"xallocx", RESIZES_IN_PLACE, 2, 0},
    {"free", FREES, 0, 0},
    {"cfree", FREES, 0, 0},
    {"free_size*", FREES, 0, 0},
    {"free_aligned*", FREES, 0, 0},
    {"dallocx", FREES, 0, 0},
    {"sdallocx", FREES, 0, 0},
    {"_ZdlPv*", FREES, 0, 0},
    {"_ZdaPv*", FREES, 0, 0},
};

struct hooked {
    void *(*original)(uintptr_t, uintptr_t, uintptr_t, uintptr_t); /* first, for exact_free_by() */
    struct entry_point entry;
};

static struct patch patches[PATCHES_MAX] LARGE;
static struct hooked hooked[PATCHES_MAX] LARGE;
static size_t count;
static bool has_looked, is_forbidden, is_programs_own, hides_mappings;
static struct failure problem;

/* The allocator's functions that map memory. A constructor, a background thread or a free reaches
 * them through no hook that would tell. */
static struct {
    uintptr_t start, size;
} mappers[MAPPERS_MAX] LARGE;
static size_t mapper_count;

#define PARAMETERS uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth
#define ARGUMENTS first, second, third, fourth

static size_t size_of(const struct entry_point *entry, uintptr_t first, uintptr_t second,
                      uintptr_t third)
{
    const uintptr_t factors[] = {1, first, second, third};
    return factors[entry->size] * factors[entry->times];
}

static NO_INLINE void *count_generally(void *block, size_t size)
{
    return keep_frame(tracker_end_call(block, size, CALLER()));
}

/* malloc and operator new. The record's life ends early, which allows the tail call. */
static void *allocates_first_argument(PARAMETERS, const struct hooked *hook)
{
    void *block;
    {
        struct real_call call;
        if (UNLIKELY(!real_call_begin(&call)))
            return keep_frame(hook->original(ARGUMENTS));
        block = hook->original(ARGUMENTS);
        real_call_end();
    }
    if (UNLIKELY(tracker_direct_mode != HEAP_EXACT))
        return count_generally(block, first);
    return exact_count(block, first);
}

static void *allocates(PARAMETERS, const struct hooked *hook)
{
    struct real_call call;
    bool is_outermost = real_call_begin(&call);
    void *result = hook->original(ARGUMENTS), *block = result;
    size_t size = size_of(&hook->entry, first, second, third);
    if (hook->entry.shape == ALLOCATES_THROUGH_POINTER)
        block = (int)(intptr_t)result == 0 ? *(void **)first : NULL;
    if (hook->entry.shape == COPIES)
        size = block ? strlen(block) + 1 : 0;
    if (is_outermost)
        tracker_end_call(block, size, CALLER());
    return keep_frame(result);
}

static void *resizes(PARAMETERS, const struct hooked *hook)
{
    struct real_call call;
    if (!real_call_begin(&call))
        return keep_frame(hook->original(ARGUMENTS));
    size_t size = size_of(&hook->entry, first, second, third);
    struct resize resize = tracker_before_resize((void *)first);
    void *result = hook->original(ARGUMENTS), *block = result;
    real_call_end();
    if (hook->entry.shape == RESIZES_IN_PLACE)
        block = (size_t)result < size ? NULL : (void *)first;
    tracker_after_resize(&resize, block, size, CALLER());
    return keep_frame(result);
}

typedef void *hook_function(PARAMETERS, const struct hooked *hook);

static hook_function *hook_for(const struct entry_point *entry)
{
    if (entry->shape == FREES)
        return (void *)exact_free_by;
    if (entry->shape == RESIZES || entry->shape == RESIZES_IN_PLACE)
        return resizes;
    return entry->shape == ALLOCATES && entry->size == 1 && !entry->times ? allocates_first_argument
                                                                          : allocates;
}

static void call_saving(struct patch_registers *registers, const uintptr_t *frame, void *context)
{
    const struct hooked *hook = context;
    const uintptr_t *arguments = registers->arguments;
    (void)frame;
    void *result =
        hook_for(&hook->entry)(arguments[0], arguments[1], arguments[2], arguments[3], hook);
    if (hook->entry.shape != FREES)
        registers->result = (uintptr_t)result;
}

/* Placement new and delete, whose last parameter is a pointer, allocate nothing. */
static bool matches(const char *name, const char *pattern)
{
    size_t length = strcspn(pattern, "*");
    if (strncmp(name, pattern, length) != 0)
        return false;
    const char *rest = name + length;
    return !*rest ||
           (pattern[length] && !strchr(rest, '.') && *rest != 'P' && strcmp(rest, "S_") != 0);
}

static const struct entry_point *entry_point_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(entry_points); i++)
        if (matches(name, entry_points[i].name))
            return &entry_points[i];
    return NULL;
}

/* A function that is only a short jump leads to another entry point. */
static void add_entry_points(const struct symbols *symbols, const char *prefix)
{
    enum { SHORT_JUMP_SIZE = 2 };
    for (const ElfW(Sym) *symbol = symbols->items; symbol < symbols->items + symbols->count;
         symbol++) {
        const char *name = symbol_name(symbols, symbol);
        if (!symbol_is(symbol, STT_FUNC) || symbol->st_size == SHORT_JUMP_SIZE ||
            count == PATCHES_MAX || strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        const struct entry_point *entry = entry_point_named(name + strlen(prefix));
        /* Names such as zalloc or new mean the allocator's only behind its prefix. */
        bool is_standard = name[0] == '_' || allocator_original(name) ||
                           (!is_programs_own && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
                            strcmp(name, "zalloc") != 0);
        if (entry && (prefix[0] || is_standard) &&
            patch_locate(patches, count, name, symbols->bias + symbol->st_value, symbol->st_size))
            hooked[count++].entry = *entry;
    }
}

static void add_mappers(const struct symbols *symbols, const char *const *signs)
{
    for (const ElfW(Sym) *symbol = symbols->items; symbol < symbols->items + symbols->count;
         symbol++) {
        const char *name = symbol_name(symbols, symbol);
        bool is_mapper = false;
        for (const char *const *sign = signs; symbol_is(symbol, STT_FUNC) && *sign; sign++)
            is_mapper |= strncmp(name, *sign, strlen(*sign)) == 0;
        if (is_mapper && mapper_count < MAPPERS_MAX) {
            mappers[mapper_count].start = symbols->bias + symbol->st_value;
            mappers[mapper_count++].size = symbol->st_size;
        }
    }
}

static void find_entry_points(const struct symbols *symbols, bool has_own_malloc)
{
    bool has_family = false;
    for (const ElfW(Sym) *symbol = symbols->items; symbol < symbols->items + symbols->count;
         symbol++) {
        const char *name = symbol_name(symbols, symbol);
        hides_mappings |= symbol_is(symbol, STT_FUNC) && strcmp(name, "mmap") == 0;
        if (has_own_malloc && symbol_is(symbol, STT_FUNC) &&
            strcmp(name, "__sanitizer_get_allocated_size") == 0)
            fail_with(&problem, "it is a sanitizer's, whose reports would lose their stacks");
        for (size_t i = 0; symbol->st_shndx != SHN_UNDEF && i < COUNT_OF(allocator_families); i++) {
            if (name[0] == allocator_families[i].landmark[0] &&
                strcmp(name, allocator_families[i].landmark) == 0) {
                has_family = true;
                add_entry_points(symbols, allocator_families[i].prefix);
                add_mappers(symbols, allocator_families[i].mappers);
            }
        }
    }
    is_programs_own = has_own_malloc && !has_family;
    if (has_own_malloc)
        add_entry_points(symbols, "");
}

/* Only a program that calls madvise, as they all do, is searched for their messages. */
static bool has_unseen_allocator(const struct symbols *symbols)
{
    bool calls_madvise = false;
    for (const ElfW(Sym) *symbol = symbols->items; symbol < symbols->items + symbols->count;
         symbol++)
        calls_madvise |= symbol->st_shndx == SHN_UNDEF &&
                         strncmp(symbol_name(symbols, symbol), "madvise", 7) == 0;
    for (size_t i = 0; calls_madvise && i < COUNT_OF(allocator_families); i++)
        if (allocator_families[i].message &&
            symbols_file_has_text(symbols, allocator_families[i].message))
            return true;
    return false;
}

static bool prepare_patches(void)
{
    for (size_t i = 0; i < count; i++) {
        patches[i].style = is_programs_own ? PATCH_REPLACE_SAVING : PATCH_REPLACE;
        patches[i].handler =
            is_programs_own ? (void *)call_saving : (void *)hook_for(&hooked[i].entry);
        patches[i].context = &hooked[i];
        if (!patch_prepare(&patches[i], &problem))
            return false;
        hooked[i].original = patches[i].original;
    }
    return true;
}

void compiled_in_forbid(void)
{
    is_forbidden = true;
}

bool compiled_in_prepare(void)
{
    struct dl_phdr_info program;
    if (has_looked || !objects_find((const void *)getauxval(AT_ENTRY), &program))
        return count > 0;
    has_looked = true;
    struct symbols symbols = symbols_open(&program);
    if (!symbols.is_stripped)
        find_entry_points(&symbols, real.program_defines_malloc);
    if (count == 0 && (real.program_defines_malloc || has_unseen_allocator(&symbols)))
        fail_with(&problem,
                  symbols.is_stripped ? "the program is stripped" : "it has no known entry points");
    symbols_close(&symbols);
    if (count > 0 && is_forbidden)
        fail_with(&problem, "patching it is turned off");
    if (problem.message[0] || !prepare_patches())
        count = 0;
    return count > 0;
}

const char *compiled_in_problem(void)
{
    return problem.message[0] ? problem.message : NULL;
}

bool compiled_in_install(struct failure *failure)
{
    if (!compiled_in_prepare())
        return true;
    real.is_compiled_in = true;
    real.is_glibc = false;
    return patches_install(patches, count, failure);
}

bool compiled_in_maps_at(uintptr_t code)
{
    for (size_t i = 0; i < mapper_count; i++)
        if (code - mappers[i].start < mappers[i].size)
            return true;
    return false;
}

bool compiled_in_hides_mappings(void)
{
    return hides_mappings;
}

bool compiled_in_is_programs_own(void)
{
    return count > 0 && is_programs_own;
}
