#include "os/redirect.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/exports.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/rebind.h"
#include "util/compiler.h"

enum { PAIRS_MAX = 256 };

struct pair {
    const char *name;
    void *hook;
    void *original; /* once found, it stays: hooks have copied it */
};

/* Sorted by name. */
static struct pair pairs[PAIRS_MAX] LARGE;
static size_t pair_count;

struct walk {
    enum direction direction;
    int error;
};

static int compare_pairs(const void *left, const void *right)
{
    return strcmp(((const struct pair *)left)->name, ((const struct pair *)right)->name);
}

static struct pair *pair_named(const char *name)
{
    return bsearch(&(struct pair){.name = name}, pairs, pair_count, sizeof(*pairs), compare_pairs);
}

static void add_hook(const struct exported *function, void *unused)
{
    (void)unused;
    if (pair_count < PAIRS_MAX)
        pairs[pair_count++] = (struct pair){.name = function->name, .hook = function->address};
}

static void list_hooks(const struct dl_phdr_info *object, void *unused)
{
    if (objects_is_agent(object))
        exports_visit(object, add_hook, unused);
}

static void note_original(const struct exported *function, void *wanted)
{
    struct pair *pair = pair_named(function->name);
    if (pair && !pair->original && !function->outdated && ((bool *)wanted)[pair - pairs])
        pair->original = function->address;
}

/* The first definition behind the program's own is the one that a preloaded agent would find. */
static void find_originals(const struct dl_phdr_info *object, void *wanted)
{
    if (object->dlpi_name[0] && !objects_is_agent(object))
        exports_visit(object, note_original, wanted);
}

/* A hook may be called for ever, so the library that it calls must stay. */
static void pin_library(void *function)
{
    Dl_info library;
    if (dladdr(function, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void redirect_prepare(void)
{
    if (pair_count == 0) {
        objects_each(list_hooks, NULL);
        qsort(pairs, pair_count, sizeof(*pairs), compare_pairs);
    }
    /* dlsym tells whether a name is global, but not where: a program that is not
     * position-independent answers with a stub of its own, which would lead back to the hook. */
    void *global_scope = dlopen(NULL, RTLD_LAZY);
    bool wanted[PAIRS_MAX] = {0};
    for (size_t i = 0; i < pair_count; i++)
        wanted[i] = !pairs[i].original && dlsym(global_scope, pairs[i].name);
    objects_each(find_originals, wanted);
    for (size_t i = 0; i < pair_count; i++)
        if (wanted[i] && pairs[i].original)
            pin_library(pairs[i].original);
}

void *redirect_original(const char *symbol)
{
    const struct pair *pair = pair_named(symbol);
    return pair ? pair->original : NULL;
}

/* What a pointer should become, or NULL if it is to stay. */
static void *turn(const struct pair *pair, const void *current, enum direction direction)
{
    if (!pair || !pair->original)
        return NULL;
    if (direction == TO_HOOKS)
        return current == pair->original ? pair->hook : NULL;
    return current == pair->hook ? pair->original : NULL;
}

static bool is_not_agent(const struct dl_phdr_info *object)
{
    return !objects_is_agent(object);
}

static void *choose(const char *symbol, void *current, void *walk)
{
    return turn(pair_named(symbol), current, ((struct walk *)walk)->direction);
}

static void turn_loader_pointer(void **slot, struct walk *walk)
{
    static const char *const names[] = {"malloc", "calloc", "realloc", "free"};
    size_t page_size = getpagesize();
    void *page = (void *)((uintptr_t)slot & -page_size);
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
        void *wanted = turn(pair_named(names[i]), *slot, walk->direction);
        if (!wanted)
            continue;
        if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) {
            walk->error = errno;
            return;
        }
        __atomic_store_n(slot, wanted, __ATOMIC_RELEASE);
        mprotect(page, page_size, PROT_READ);
    }
}

/* The loader looks the allocator up by itself, and keeps the result among its RELRO data. */
static void turn_loader_pointers(const struct dl_phdr_info *object, void *walk)
{
    const ElfW(Phdr) *relro = object_header(object, PT_GNU_RELRO);
    if (!relro)
        return;
    uintptr_t start = object->dlpi_addr + relro->p_vaddr;
    uintptr_t end = (start + relro->p_memsz) & -(uintptr_t)getpagesize();
    for (uintptr_t at = start & -sizeof(void *); at < end; at += sizeof(void *))
        turn_loader_pointer((void **)at, walk);
}

bool redirect_calls(enum direction direction)
{
    struct walk walk = {.direction = direction};
    struct dl_phdr_info loader;
    if (!rebind(is_not_agent, NULL, choose, &walk))
        walk.error = errno;
    if (objects_find((const void *)getauxval(AT_BASE), &loader))
        turn_loader_pointers(&loader, &walk);
    errno = walk.error;
    return walk.error == 0;
}
