#include "os/got.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/object.h"

struct imports {
    const struct dl_phdr_info *object;
    const ElfW(Sym) * symbols;
    const char *names;
    uintptr_t relro_start, relro_end, open_page;
    got_chooser *choose;
    void *context;
};

/* The relocation numbers of the two architectures don't overlap. */
static bool is_function_pointer(const ElfW(Rela) * relocation)
{
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_64:
    case R_AARCH64_JUMP_SLOT:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_ABS64:
        return relocation->r_addend == 0;
    default:
        return false;
    }
}

static bool close_page(struct imports *imports)
{
    void *page = (void *)imports->open_page;
    imports->open_page = 0;
    return !page || mprotect(page, getpagesize(), PROT_READ) == 0;
}

/* A read-only page stays writable until a store goes elsewhere, since slots lie close together. */
static bool store(struct imports *imports, void **slot, void *value)
{
    size_t page_size = getpagesize();
    uintptr_t page = (uintptr_t)slot & -page_size;
    /* The loader protects only the pages that RELRO covers to their end. */
    bool locked =
        page >= (imports->relro_start & -page_size) && page < (imports->relro_end & -page_size);
    if (locked && page != imports->open_page) {
        if (!close_page(imports) || mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
            return false;
        imports->open_page = page;
    }
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return true;
}

static bool redirect_table(struct imports *imports, int table_tag, int size_tag)
{
    const ElfW(Rela) *table = object_dynamic_table(imports->object, table_tag);
    size_t size = object_dynamic_value(imports->object, size_tag);
    bool whole = true;
    for (size_t i = 0; table && i < size / sizeof(*table); i++) {
        if (!is_function_pointer(&table[i]))
            continue;
        void **slot = (void **)(imports->object->dlpi_addr + table[i].r_offset);
        const ElfW(Phdr) *segment = object_segment(imports->object, slot);
        if (!segment || !(segment->p_flags & PF_W) || (uintptr_t)slot % sizeof(*slot) != 0)
            continue;
        const char *name = imports->names + imports->symbols[ELF64_R_SYM(table[i].r_info)].st_name;
        void *wanted = imports->choose(name, *slot, imports->context);
        if (wanted && wanted != *slot)
            whole &= store(imports, slot, wanted == GOT_UNDEFINED ? NULL : wanted);
    }
    return whole;
}

static bool redirect(const struct dl_phdr_info *object, bool calls_only, got_chooser *choose,
                     void *context)
{
    struct imports imports = {.object = object,
                              .symbols = object_dynamic_table(object, DT_SYMTAB),
                              .names = object_dynamic_table(object, DT_STRTAB),
                              .choose = choose,
                              .context = context};
    if (!imports.symbols || !imports.names)
        return true;
    const ElfW(Phdr) *relro = object_header(object, PT_GNU_RELRO);
    if (relro) {
        imports.relro_start = object->dlpi_addr + relro->p_vaddr;
        imports.relro_end = imports.relro_start + relro->p_memsz;
    }
    bool calls = redirect_table(&imports, DT_JMPREL, DT_PLTRELSZ);
    bool pointers = calls_only || redirect_table(&imports, DT_RELA, DT_RELASZ);
    return close_page(&imports) && calls && pointers;
}

bool got_redirect(const struct dl_phdr_info *object, got_chooser *choose, void *context)
{
    return redirect(object, false, choose, context);
}

bool got_redirect_calls(const struct dl_phdr_info *object, got_chooser *choose, void *context)
{
    return redirect(object, true, choose, context);
}
