#include "os/exports.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/object.h"

enum { VERSION_HIDDEN = 0x8000 };

/* Only the hash table knows how many symbols there are. GNU's ends with its last chain. */
static size_t symbol_count(const struct dl_phdr_info *object)
{
    const uint32_t *table = object_dynamic_table(object, DT_GNU_HASH);
    if (!table) {
        table = object_dynamic_table(object, DT_HASH);
        return table ? table[1] : 0;
    }
    uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + filter_words);
    const uint32_t *chains = buckets + bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last == 0)
        return 0;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

void exports_visit(const struct dl_phdr_info *object, export_visitor *visit, void *context)
{
    ElfW(Sym) *symbols = object_dynamic_table(object, DT_SYMTAB);
    const char *names = object_dynamic_table(object, DT_STRTAB);
    const ElfW(Versym) *versions = object_dynamic_table(object, DT_VERSYM);
    size_t count = symbols && names ? symbol_count(object) : 0;
    for (size_t i = 0; i < count; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC)
            continue;
        struct exported function = {
            .object = object,
            .symbol = &symbols[i],
            .name = names + symbols[i].st_name,
            .address = (void *)(object->dlpi_addr + symbols[i].st_value),
            .outdated = versions && (versions[i] & VERSION_HIDDEN),
        };
        visit(&function, context);
    }
}

static int protection_at(const struct dl_phdr_info *object, const void *address)
{
    const ElfW(Phdr) *segment = object_segment(object, address);
    ElfW(Word) flags = segment ? segment->p_flags : 0;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

bool exports_move(const struct exported *function, void *address)
{
    ElfW(Addr) *value = &function->symbol->st_value;
    size_t page_size = getpagesize();
    void *page = (void *)((uintptr_t)value & -page_size);
    int protection = protection_at(function->object, value);
    if (mprotect(page, page_size, protection | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(value, (uintptr_t)address - function->object->dlpi_addr, __ATOMIC_RELEASE);
    return mprotect(page, page_size, protection) == 0;
}
