#include "symbol/symbol_table.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

/* Small, since its page faults are most of the cost. */
struct entry {
    uint64_t start;
    uint32_t size;
    int number; /* libdwfl's */
};

/* The entries whose starts lie in one stretch of addresses. A profile has few of a binary's
 * functions, so a bucket is sorted only when it is needed. */
struct bucket {
    uint32_t first; /* in `order` */
    bool is_sorted;
};

struct symbol_table {
    Dwfl_Module *module;
    struct entry *entries;
    size_t count;
    uint32_t *order;        /* the entries' numbers, by address */
    struct bucket *buckets; /* and one more, for the end */
    uint64_t lowest, highest;
    unsigned bucket_bits;

    /* .eh_frame_hdr: a header, then sorted pairs of a function's start and its unwind entry. */
    const char *image;
    size_t image_size;
    uint64_t unwind_offset, unwind_address;
    uint32_t unwind_count;
};

enum { UNWIND_HEADER_SIZE = 12, UNWIND_PAIR_SIZE = 8, FDE_LENGTH_FIELD = 12 };
enum { ENTRIES_PER_BUCKET = 4 };

static const char *read_symbol(const struct symbol_table *table, const struct entry *entry,
                               GElf_Sym *symbol)
{
    return dwfl_module_getsym_info(table->module, entry->number, symbol, &(GElf_Addr){0}, NULL,
                                   NULL, NULL);
}

/* Of several names for one address, the plainest comes last: "malloc" after "__libc_malloc". */
static int compare_entries(const void *left, const void *right, void *context)
{
    const struct symbol_table *table = context;
    const struct entry *a = &table->entries[*(const uint32_t *)left];
    const struct entry *b = &table->entries[*(const uint32_t *)right];
    int order = ORDER(a->start, b->start) ?: (b->size == 0) - (a->size == 0);
    if (order)
        return order;
    GElf_Sym a_symbol, b_symbol;
    const char *a_name = read_symbol(table, a, &a_symbol),
               *b_name = read_symbol(table, b, &b_symbol);
    order = (GELF_ST_BIND(b_symbol.st_info) == STB_LOCAL) -
            (GELF_ST_BIND(a_symbol.st_info) == STB_LOCAL);
    order = order ?: (int)strspn(b_name, "_") - (int)strspn(a_name, "_");
    order = order ?: (int)strlen(b_name) - (int)strlen(a_name);
    return order ?: strcmp(b_name, a_name);
}

/* The names stay unread. */
static void read_symbols(struct symbol_table *table, GElf_Addr bias)
{
    int count = dwfl_module_getsymtab(table->module);
    table->entries = xreallocarray(NULL, count > 0 ? count : 0, sizeof(*table->entries));
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        if (!dwfl_module_getsym_info(table->module, i, &symbol, &address, &section, NULL, NULL) ||
            symbol.st_name == 0 || section == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        uint32_t size = symbol.st_size < UINT32_MAX ? symbol.st_size : UINT32_MAX;
        if (type == STT_FUNC || type == STT_GNU_IFUNC ||
            ((type == STT_NOTYPE || type == STT_OBJECT) && size > 0))
            table->entries[table->count++] = (struct entry){address - bias, size, i};
    }
}

static struct bucket *bucket_of(const struct symbol_table *table, uint64_t address)
{
    return &table->buckets[(address - table->lowest) >> table->bucket_bits];
}

static void fill_buckets(struct symbol_table *table)
{
    const struct entry *entries = table->entries;
    size_t count = table->count;
    table->lowest = count ? entries[0].start : 0;
    for (size_t i = 0; i < count; i++) {
        table->lowest = entries[i].start < table->lowest ? entries[i].start : table->lowest;
        table->highest = entries[i].start > table->highest ? entries[i].start : table->highest;
    }
    uint64_t last = table->highest - table->lowest;
    for (; last > count / ENTRIES_PER_BUCKET + 1; last /= 2)
        table->bucket_bits++;
    table->buckets = xcalloc(last + 2, sizeof(*table->buckets));
    table->order = xcalloc(count, sizeof(*table->order));
    for (size_t i = 0; i < count; i++)
        bucket_of(table, entries[i].start)->first++;
    for (size_t i = 0; i <= last; i++)
        table->buckets[i + 1].first += table->buckets[i].first;
    for (size_t i = 0; i < count; i++)
        table->order[--bucket_of(table, entries[i].start)->first] = i;
}

static const struct bucket *sorted_bucket(struct symbol_table *table, uint64_t address)
{
    struct bucket *bucket = bucket_of(table, address);
    if (!bucket->is_sorted)
        qsort_r(table->order + bucket->first, bucket[1].first - bucket->first,
                sizeof(*table->order), compare_entries, table);
    bucket->is_sorted = true;
    return bucket;
}

/* The last one that starts at or before the address, or NULL. */
static struct entry *find_entry(struct symbol_table *table, uint64_t address)
{
    struct entry *entries = table->entries;
    if (table->count == 0 || address < table->lowest)
        return NULL;
    const struct bucket *bucket =
        sorted_bucket(table, address < table->highest ? address : table->highest);
    size_t low = bucket->first;
    for (size_t high = bucket[1].first; low < high;) {
        size_t middle = (low + high) / 2;
        if (entries[table->order[middle]].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    sorted_bucket(table, entries[table->order[low - 1]].start); /* it may be an earlier one */
    return &entries[table->order[low - 1]];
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
    table->module = module;
    read_symbols(table, bias);
    fill_buckets(table);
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
    struct entry *entry = find_entry(table, address);
    if (!entry || address - entry->start >= entry->size) {
        /* A symbol from assembly may have no size, and then covers its unwind entry. */
        struct symbol unwound = find_unwind_entry(table, address);
        if (!entry || entry->size > 0 || entry->start != unwound.start)
            return unwound;
        entry->size = unwound.size;
    }
    const char *name = read_symbol(table, entry, &(GElf_Sym){0});
    return (struct symbol){name[0] ? intern(name) : NULL, entry->start, entry->size};
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    free(table->entries);
    free(table->order);
    free(table->buckets);
    free(table);
}
