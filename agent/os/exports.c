#include "os/exports.h"

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/object.h"

enum { VERSION_HIDDEN = 0x8000 };

/* DT_GNU_HASH. A chain holds each symbol's hash, with the lowest bit set in its last. */
struct hash_table {
    uint32_t bucket_count, first_symbol;
    const uint32_t *buckets, *chains;
};

static bool read_hash_table(const struct dl_phdr_info *object, struct hash_table *table)
{
    const uint32_t *header = object_dynamic_table(object, DT_GNU_HASH);
    if (!header)
        return false;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + header[2]);
    *table = (struct hash_table){header[0], header[1], buckets, buckets + header[0]};
    return true;
}

/* Only the hash table knows it. GNU's ends with its last chain. */
size_t exports_table_size(const struct dl_phdr_info *object)
{
    struct hash_table table;
    if (!read_hash_table(object, &table)) {
        const uint32_t *classic = object_dynamic_table(object, DT_HASH);
        return classic ? classic[1] : 0;
    }
    uint32_t last = 0;
    for (uint32_t i = 0; i < table.bucket_count; i++)
        last = table.buckets[i] > last ? table.buckets[i] : last;
    if (last == 0)
        return 0;
    while (!(table.chains[last - table.first_symbol] & 1))
        last++;
    return last + 1;
}

struct symbol_table {
    const struct dl_phdr_info *object;
    ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Versym) * versions;
};

static bool read_symbol_table(const struct dl_phdr_info *object, struct symbol_table *table)
{
    *table = (struct symbol_table){object, object_dynamic_table(object, DT_SYMTAB),
                                   object_dynamic_table(object, DT_STRTAB),
                                   object_dynamic_table(object, DT_VERSYM)};
    return table->symbols && table->names;
}

static bool is_defined_as(const ElfW(Sym) * symbol, int type)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == type;
}

static struct exported export_at(const struct symbol_table *table, size_t i)
{
    return (struct exported){
        .object = table->object,
        .symbol = &table->symbols[i],
        .name = table->names + table->symbols[i].st_name,
        .address = (void *)(table->object->dlpi_addr + table->symbols[i].st_value),
        .outdated = table->versions && (table->versions[i] & VERSION_HIDDEN),
    };
}

/* The index of the next symbol of this name after `previous`, or of the first after 0; else 0. */
static uint32_t next_named(const struct symbol_table *table, const struct hash_table *hashes,
                           const char *name, uint32_t previous)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t i = hashes->buckets[hash % hashes->bucket_count]; i != 0;) {
        uint32_t link = hashes->chains[i - hashes->first_symbol];
        if (i > previous && (link | 1) == (hash | 1) &&
            strcmp(table->names + table->symbols[i].st_name, name) == 0)
            return i;
        i = link & 1 ? 0 : i + 1;
    }
    return 0;
}

bool exports_find(const struct dl_phdr_info *object, const char *name, struct exported *function)
{
    struct symbol_table table;
    struct hash_table hashes;
    if (!read_symbol_table(object, &table) || !read_hash_table(object, &hashes))
        return false;
    for (uint32_t i = 0; (i = next_named(&table, &hashes, name, i));) {
        struct exported found = export_at(&table, i);
        bool is_indirect = is_defined_as(found.symbol, STT_GNU_IFUNC);
        if (found.outdated || (!is_indirect && !is_defined_as(found.symbol, STT_FUNC)))
            continue;
        /* AArch64's resolvers take the hardware's capabilities; x86-64's ignore the argument. */
        if (is_indirect)
            found.address =
                ((void *(*)(unsigned long, void *))found.address)(getauxval(AT_HWCAP), NULL);
        *function = found;
        return true;
    }
    return false;
}

static void visit_if_function(const struct symbol_table *table, size_t i, export_visitor *visit,
                              void *context)
{
    if (!is_defined_as(&table->symbols[i], STT_FUNC))
        return;
    struct exported function = export_at(table, i);
    visit(&function, context);
}

void exports_visit(const struct dl_phdr_info *object, export_visitor *visit, void *context)
{
    struct symbol_table table;
    size_t count = read_symbol_table(object, &table) ? exports_table_size(object) : 0;
    for (size_t i = 0; i < count; i++)
        visit_if_function(&table, i, visit, context);
}

/* Visits each version of these functions, and perhaps others. */
static void visit_named(const struct dl_phdr_info *object, const char *const *names,
                        export_visitor *visit, void *context)
{
    struct symbol_table table;
    struct hash_table hashes;
    if (!names || !read_symbol_table(object, &table) || !read_hash_table(object, &hashes)) {
        exports_visit(object, visit, context);
        return;
    }
    for (; *names; names++)
        for (uint32_t i = 0; (i = next_named(&table, &hashes, *names, i));)
            visit_if_function(&table, i, visit, context);
}

static int protection_at(const struct dl_phdr_info *object, const void *address)
{
    const ElfW(Phdr) *segment = object_segment(object, address);
    ElfW(Word) flags = segment ? segment->p_flags : 0;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

/* Gives the pages of these symbols their usual protection, and `extra`. */
static bool protect(const struct dl_phdr_info *object, const ElfW(Sym) * first, size_t count,
                    int extra)
{
    uintptr_t start = (uintptr_t)first & -(uintptr_t)getpagesize();
    return mprotect((void *)start, (uintptr_t)(first + count) - start,
                    protection_at(object, first) | extra) == 0;
}

static void store(const struct exported *function, void *address)
{
    __atomic_store_n(&function->symbol->st_value, (uintptr_t)address - function->object->dlpi_addr,
                     __ATOMIC_RELEASE);
}

bool exports_move(const struct exported *function, void *address)
{
    if (!protect(function->object, function->symbol, 1, PROT_WRITE))
        return false;
    store(function, address);
    return protect(function->object, function->symbol, 1, 0);
}

/* The table stays writable from the first move to the last. */
struct redirection {
    export_chooser *choose;
    void *context;
    bool is_writable, failed;
};

static bool protect_table(const struct dl_phdr_info *object, int extra)
{
    return protect(object, object_dynamic_table(object, DT_SYMTAB), exports_table_size(object),
                   extra);
}

static void move_if_chosen(const struct exported *function, void *context)
{
    struct redirection *state = context;
    void *wanted = state->choose(function->name, function->address, state->context);
    if (!wanted)
        return;
    state->is_writable = state->is_writable || protect_table(function->object, PROT_WRITE);
    state->failed |= !state->is_writable;
    if (state->is_writable)
        store(function, wanted);
}

bool exports_redirect(const struct dl_phdr_info *object, const char *const *names,
                      export_chooser *choose, void *context)
{
    struct redirection state = {.choose = choose, .context = context};
    visit_named(object, names, move_if_chosen, &state);
    return (!state.is_writable || protect_table(object, 0)) && !state.failed;
}

void exports_move_all(const struct dl_phdr_info *object, const struct export_move *moves,
                      size_t count)
{
    if (!protect_table(object, PROT_WRITE))
        return;
    for (size_t i = 0; i < count; i++) {
        struct exported function;
        if (exports_find(object, moves[i].name, &function)) {
            *(void **)moves[i].pointer_to_original = function.address;
            store(&function, moves[i].address);
        }
    }
    protect_table(object, 0);
}
