#include "os/patch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/glibc.h"
#include "os/objects.h"
#include "os/pause.h"
#include "os/readable.h"
#include "os/symbols.h"
#include "util/clock.h"
#include "util/compiler.h"

enum { STOPS_MAX = 50, INSTALLED_MAX = 256 };

static struct patch *installed[INSTALLED_MAX] LARGE;
static size_t installed_count;

/* Its library may have been unloaded, or a debugger may have set a breakpoint. */
static bool is_as_expected(const struct patch *patch)
{
    return page_is_readable(patch->function & -(uintptr_t)SMALLEST_PAGE) &&
           page_is_readable((patch->function + PATCH_SIZE) & -(uintptr_t)SMALLEST_PAGE) &&
           memcmp((const void *)patch->function, &patch->bytes[patch->is_installed], PATCH_SIZE) ==
               0;
}

/* One store, so that a running thread sees either the jump or the instructions. The word's last
 * bytes may belong to the next function, which may have been patched since. */
static bool swap_first_bytes(const struct patch *patch)
{
    typedef uint64_t __attribute__((may_alias, aligned(1))) code_word;
    volatile code_word *word = (code_word *)patch->function;
    uintptr_t page = patch->function & -(uintptr_t)getpagesize();
    size_t size = patch->function + sizeof(*word) - page;
    if (mprotect((void *)page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    *word ^= patch->bytes[0] ^ patch->bytes[1];
    mprotect((void *)page, size, PROT_READ | PROT_EXEC);
    return true;
}

static bool is_inside(uintptr_t address, const struct patch *patches, size_t count)
{
    for (const struct patch *patch = patches; patch < patches + count; patch++)
        if (address - patch->function - 1 < PATCH_SIZE - 1)
            return true;
    return false;
}

/* A signal handler will return to an address that the kernel has saved on its stack. */
static bool will_return_inside(uintptr_t sp, const struct patch *patches, size_t count)
{
    enum { HANDLER_STACK_MAX = 64 << 10 };
    uintptr_t start = sp & -sizeof(uintptr_t), lowest = UINTPTR_MAX, highest = 0;
    for (const struct patch *patch = patches; patch < patches + count; patch++) {
        lowest = patch->function < lowest ? patch->function : lowest;
        highest = patch->function > highest ? patch->function : highest;
    }
    for (uintptr_t at = start; at < start + HANDLER_STACK_MAX; at += sizeof(uintptr_t)) {
        if ((at == start || at % SMALLEST_PAGE == 0) && !page_is_readable(at))
            break;
        uintptr_t word = *(const uintptr_t *)at;
        if (word > lowest && word < highest + PATCH_SIZE && is_inside(word, patches, count))
            return true;
    }
    return false;
}

static bool any_thread_is_inside(const struct pause *pause, const struct patch *patches,
                                 size_t count)
{
    for (const struct paused_thread *thread = pause->threads;
         thread < pause->threads + pause->count; thread++)
        if (is_inside(thread->pc, patches, count) || will_return_inside(thread->sp, patches, count))
            return true;
    return false;
}

static void remove_from(size_t first)
{
    while (installed_count > first) {
        struct patch *patch = installed[--installed_count];
        if (is_as_expected(patch))
            swap_first_bytes(patch);
        patch->is_installed = false;
    }
}

static bool is_patched(uintptr_t function)
{
    for (size_t i = 0; i < installed_count; i++)
        if (installed[i]->function == function)
            return true;
    return false;
}

/* Returns NULL, or why it couldn't. */
static const char *install(struct patch *patch)
{
    if (is_patched(patch->function))
        return "it is patched already";
    if (installed_count == INSTALLED_MAX)
        return "too many functions are patched";
    if (!is_as_expected(patch))
        return "its code has changed";
    if (!swap_first_bytes(patch))
        return error_text(errno);
    patch->is_installed = true;
    installed[installed_count++] = patch;
    return NULL;
}

static bool write_all(struct patch *patches, size_t count, struct failure *failure)
{
    size_t before = installed_count;
    for (struct patch *patch = patches; patch < patches + count; patch++) {
        const char *problem = install(patch);
        if (problem) {
            remove_from(before);
            return fail_with(failure, "cannot patch %s: %s", patch->name, problem);
        }
    }
    return true;
}

bool patches_install(struct patch *patches, size_t count, struct failure *failure)
{
    if (count == 0 || patches[0].is_installed)
        return true;
    struct pause *pause = pause_new();
    if (!pause)
        return fail_with(failure, "no memory to patch %s", patches[0].name);
    bool done = false, again = true;
    for (int stops = 1; again; stops++) {
        bool stopped = pause_stop(pause, failure);
        again = stopped && any_thread_is_inside(pause, patches, count);
        done = stopped && !again && write_all(patches, count, failure);
        pause_resume(pause);
        if (again && (stops == STOPS_MAX || !sleep_briefly(NEVER)))
            again = fail_with(failure, "cannot patch %s: a thread stays in its first bytes",
                              patches[0].name);
    }
    pause_free(pause);
    return done;
}

size_t patches_installed(void)
{
    return installed_count;
}

/* No thread can be in the midst of a jump, so this goes ahead even if they can't be stopped. */
void patches_remove_since(size_t count)
{
    struct failure ignored;
    struct pause *pause = installed_count > count ? pause_new() : NULL;
    if (pause)
        pause_stop(pause, &ignored);
    remove_from(count);
    if (pause)
        pause_resume(pause);
    pause_free(pause);
}

struct function_search {
    function_visitor *visit;
    void *context;
    bool found;
};

static void search_object(const struct dl_phdr_info *object, void *pointer)
{
    struct function_search *search = pointer;
    if (search->found || objects_is_agent(object))
        return;
    struct symbols symbols = symbols_open(object);
    for (const ElfW(Sym) *symbol = symbols.items; symbol < symbols.items + symbols.count; symbol++)
        if (symbol_is(symbol, STT_FUNC))
            search->found |=
                search->visit(symbol_name(&symbols, symbol), symbols.bias + symbol->st_value,
                              symbol->st_size, search->context);
    symbols_close(&symbols);
}

void functions_each(function_visitor *visit, void *context)
{
    objects_each(search_object, &(struct function_search){visit, context, false});
}

/* In C++ and Rust each part of the name comes after its length. */
static bool is_mangled_form(const char *symbol, const char *name)
{
    bool is_nested = symbol[0] == 'N';
    symbol += strspn(symbol, "NKL");
    for (size_t length; (length = strcspn(name, ":")) > 0;
         name += length + strspn(name + length, ":")) {
        char prefix[24];
        symbol += *symbol == 'L';
        size_t digits = snprintf(prefix, sizeof(prefix), "%zu", length);
        if (strncmp(symbol, prefix, digits) != 0 || strncmp(symbol + digits, name, length) != 0)
            return false;
        symbol += digits + length;
    }
    return !is_nested || (symbol[0] && strchr("EBI", symbol[0])) || strncmp(symbol, "17h", 3) == 0;
}

/* A compiler's copy of the whole function counts; a part that it has split off doesn't. */
bool function_is_named(const char *symbol, const char *name)
{
    size_t length = strlen(name);
    bool matches = (strncmp(symbol, name, length) == 0 && strchr(".@", symbol[length])) ||
                   (strncmp(symbol, "_Z", 2) == 0 && is_mangled_form(symbol + 2, name));
    return matches && !strstr(symbol, ".cold") && !strstr(symbol, ".part");
}

bool patch_locate(struct patch *patches, size_t count, const char *name, uintptr_t address,
                  size_t size)
{
    for (size_t i = 0; i < count; i++)
        if (patches[i].function == address)
            return false;
    patches[count] = (struct patch){.function = address, .size = size};
    snprintf(patches[count].name, sizeof(patches[count].name), "%s", name);
    return true;
}
