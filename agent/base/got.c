#include "base/got.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

struct imports {
    const struct dl_phdr_info *object;
    const ElfW(Sym) * symbols;
    const char *names;
    uintptr_t relro_start, relro_end;
    got_chooser *choose;
    void *context;
};

static const ElfW(Phdr) * segment_at(const struct dl_phdr_info *object, const void *address)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - header->p_vaddr < header->p_memsz)
            return header;
    }
    return NULL;
}

bool got_object_holds(const struct dl_phdr_info *object, const void *address)
{
    return segment_at(object, address) != NULL;
}

bool got_object_is_relocated(const struct dl_phdr_info *object)
{
    struct dl_find_object found;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD)
            return !_dl_find_object((void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr),
                                    &found);
    return false;
}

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

static bool store(const struct imports *imports, void **slot, void *value)
{
    size_t page_size = getpagesize();
    uintptr_t page = (uintptr_t)slot & -page_size;
    /* The loader protects only the pages that RELRO covers to their end. */
    bool locked =
        page >= (imports->relro_start & -page_size) && page < (imports->relro_end & -page_size);
    if (locked && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return !locked || mprotect((void *)page, page_size, PROT_READ) == 0;
}

static bool redirect_table(const struct imports *imports, const ElfW(Rela) * table, size_t size)
{
    bool whole = true;
    for (size_t i = 0; table && i < size / sizeof(*table); i++) {
        if (!is_function_pointer(&table[i]))
            continue;
        void **slot = (void **)(imports->object->dlpi_addr + table[i].r_offset);
        const ElfW(Phdr) *segment = segment_at(imports->object, slot);
        if (!segment || !(segment->p_flags & PF_W) || (uintptr_t)slot % sizeof(*slot) != 0)
            continue;
        const char *name = imports->names + imports->symbols[ELF64_R_SYM(table[i].r_info)].st_name;
        void *wanted = imports->choose(name, *slot, imports->context);
        if (wanted && wanted != *slot)
            whole &= store(imports, slot, wanted);
    }
    return whole;
}

/* The loader adds the bias to these entries, except where it can't write them, as in the vDSO. */
static const void *dynamic_address(const struct dl_phdr_info *object, uintptr_t value)
{
    return (const void *)(value && value < object->dlpi_addr ? value + object->dlpi_addr : value);
}

bool got_redirect(const struct dl_phdr_info *object, got_chooser *choose, void *context)
{
    struct imports imports = {.object = object, .choose = choose, .context = context};
    ElfW(Dyn) *dynamic = NULL;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_DYNAMIC)
            dynamic = (ElfW(Dyn) *)(object->dlpi_addr + header->p_vaddr);
        if (header->p_type == PT_GNU_RELRO) {
            imports.relro_start = object->dlpi_addr + header->p_vaddr;
            imports.relro_end = imports.relro_start + header->p_memsz;
        }
    }
    if (!dynamic)
        return true;
    if (!got_object_is_relocated(object))
        return false;

    uintptr_t values[DT_JMPREL + 1] = {0};
    for (; dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag > 0 && dynamic->d_tag <= DT_JMPREL)
            values[dynamic->d_tag] = dynamic->d_un.d_val;
    imports.symbols = dynamic_address(object, values[DT_SYMTAB]);
    imports.names = dynamic_address(object, values[DT_STRTAB]);
    if (!imports.symbols || !imports.names)
        return true;
    bool calls =
        redirect_table(&imports, dynamic_address(object, values[DT_JMPREL]), values[DT_PLTRELSZ]);
    bool data =
        redirect_table(&imports, dynamic_address(object, values[DT_RELA]), values[DT_RELASZ]);
    return calls && data;
}
