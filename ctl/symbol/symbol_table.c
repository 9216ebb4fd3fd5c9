#include "symbol/symbol_table.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "model/names.h"

struct entry {
    uint64_t start, size;
    const char *raw_name, *name;
    bool local;
};

struct symbol_table {
    VECTOR(struct entry) entries; /* by address, one for each */

    /* .eh_frame_hdr: a header, then sorted pairs of a function's start and its unwind entry. */
    const char *image;
    size_t image_size;
    uint64_t unwind_offset, unwind_address;
    uint32_t unwind_count;
};

enum { UNWIND_HEADER_SIZE = 12, UNWIND_PAIR_SIZE = 8, FDE_LENGTH_FIELD = 12 };

/* Of several names for one address, the plainest comes first: "malloc" before "__libc_malloc". */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    int order = (a->size == 0) - (b->size == 0);
    order = order ?: a->local - b->local;
    order = order ?: (int)strspn(a->raw_name, "_") - (int)strspn(b->raw_name, "_");
    order = order ?: (int)strlen(a->raw_name) - (int)strlen(b->raw_name);
    return order ? order : strcmp(a->raw_name, b->raw_name);
}

static void read_symbols(struct symbol_table *table, Dwfl_Module *module, GElf_Addr bias)
{
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &address, &section, NULL, NULL);
        if (!name || !name[0] || section == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_GNU_IFUNC ||
            ((type == STT_NOTYPE || type == STT_OBJECT) && symbol.st_size > 0))
            VECTOR_PUSH(table->entries,
                        (struct entry){address - bias, symbol.st_size, name,
                                       .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
    }
    if (table->entries.count == 0)
        return;
    struct entry *entries = table->entries.items;
    qsort(entries, table->entries.count, sizeof(*entries), compare_entries);
    size_t kept = 1;
    for (size_t i = 1; i < table->entries.count; i++)
        if (entries[i].start != entries[kept - 1].start)
            entries[kept++] = entries[i];
    table->entries.count = kept;
}

static int32_t image_word(const struct symbol_table *table, uint64_t offset)
{
    int32_t word = 0;
    if (offset < table->image_size && table->image_size - offset >= sizeof(word))
        memcpy(&word, table->image + offset, sizeof(word));
    return word;
}

static void find_unwind_table(struct symbol_table *table, Elf *elf)
{
    /* Version 1, with the encodings that every linker uses. */
    static const char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    table->image = elf_rawfile(elf, &table->image_size);
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    GElf_Phdr header;
    for (size_t i = 0; i < count && table->image; i++) {
        if (!gelf_getphdr(elf, (int)i, &header) || header.p_type != PT_GNU_EH_FRAME)
            continue;
        int32_t first = image_word(table, header.p_offset);
        if (memcmp(&first, usual, sizeof(usual)) != 0)
            continue;
        table->unwind_offset = header.p_offset;
        table->unwind_address = header.p_vaddr;
        table->unwind_count = image_word(table, header.p_offset + 8);
    }
}

struct symbol_table *symbol_table_new(Dwfl_Module *module, Elf *elf, GElf_Addr bias)
{
    struct symbol_table *table = xcalloc(1, sizeof(*table));
    read_symbols(table, module, bias);
    find_unwind_table(table, elf);
    return table;
}

static struct symbol find_unwind_entry(const struct symbol_table *table, uint64_t address)
{
    uint64_t pairs = table->unwind_offset + UNWIND_HEADER_SIZE;
    uint64_t low = 0, high = table->unwind_count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (table->unwind_address + image_word(table, pairs + middle * UNWIND_PAIR_SIZE) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0) {
        uint64_t pair = pairs + (low - 1) * UNWIND_PAIR_SIZE;
        uint64_t start = table->unwind_address + image_word(table, pair);
        uint64_t entry = table->unwind_offset + image_word(table, pair + 4);
        uint32_t size = image_word(table, entry + FDE_LENGTH_FIELD);
        if (address - start < size)
            return (struct symbol){NULL, start, size};
    }
    return (struct symbol){NULL, address, 0};
}

struct symbol symbol_table_find(struct symbol_table *table, uint64_t address)
{
    size_t low = VECTOR_UPPER_BOUND(table->entries, start, address);
    struct entry *entry = low > 0 ? &table->entries.items[low - 1] : NULL;
    if (!entry || address - entry->start >= entry->size) {
        /* A symbol from assembly may have no size, and then covers its unwind entry. */
        struct symbol unwound = find_unwind_entry(table, address);
        if (!entry || entry->size > 0 || entry->start != unwound.start)
            return unwound;
        entry->size = unwound.size;
    }
    if (!entry->name)
        entry->name = name_tidy(entry->raw_name, strlen(entry->raw_name));
    return (struct symbol){entry->name, entry->start, entry->size};
}

void symbol_table_free(struct symbol_table *table)
{
    if (table)
        free(table->entries.items);
    free(table);
}
