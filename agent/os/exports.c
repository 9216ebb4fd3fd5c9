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

bool exports_find(const struct dl_phdr_info *object, const char *name, struct exported *function)
{
    ElfW(Sym) *symbols = object_dynamic_table(object, DT_SYMTAB);
    const char *names = object_dynamic_table(object, DT_STRTAB);
    const ElfW(Versym) *versions = object_dynamic_table(object, DT_VERSYM);
    struct hash_table table;
    if (!symbols || !names || !read_hash_table(object, &table))
        return false;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t i = table.buckets[hash % table.bucket_count]; i != 0;
         i = table.chains[i - table.first_symbol] & 1 ? 0 : i + 1) {
        int type = ELF64_ST_TYPE(symbols[i].st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbols[i].st_shndx == SHN_UNDEF ||
            (versions && (versions[i] & VERSION_HIDDEN)) ||
            strcmp(names + symbols[i].st_name, name) != 0)
            continue;
        void *address = (void *)(object->dlpi_addr + symbols[i].st_value);
        /* AArch64's resolvers take the hardware's capabilities; x86-64's ignore the argument. */
        if (type == STT_GNU_IFUNC)
            address = ((void *(*)(unsigned long, void *))address)(getauxval(AT_HWCAP), NULL);
        *function = (struct exported){object, &symbols[i], name, address, false};
        return true;
    }
    return false;
}

void exports_visit(const struct dl_phdr_info *object, export_visitor *visit, void *context)
{
    ElfW(Sym) *symbols = object_dynamic_table(object, DT_SYMTAB);
    const char *names = object_dynamic_table(object, DT_STRTAB);
    const ElfW(Versym) *versions = object_dynamic_table(object, DT_VERSYM);
    size_t count = symbols && names ? exports_table_size(object) : 0;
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

bool exports_redirect(const struct dl_phdr_info *object, export_chooser *choose, void *context)
{
    struct redirection state = {.choose = choose, .context = context};
    exports_visit(object, move_if_chosen, &state);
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
