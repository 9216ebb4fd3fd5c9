/* The symbols of a loaded object, with the local ones that only its file has.
 *
 * They come from its symbol table, or else from its debug file's, or else they are the exported
 * ones. A file that isn't the one that was loaded gives none.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols {
    const ElfW(Sym) * items;
    size_t count;
    uintptr_t bias;
    bool is_stripped; /* these are only the exported ones */
    const char *names, *file;
    size_t names_size, file_size;
};

/* Close the result even if it is empty. */
struct symbols symbols_open(const struct dl_phdr_info *object);
void symbols_close(struct symbols *symbols);

/* Whether the file's constant data holds a text. That of a debug file holds none. */
bool symbols_file_has_text(const struct symbols *symbols, const char *text);

static inline const char *symbol_name(const struct symbols *symbols, const ElfW(Sym) * symbol)
{
    return symbol->st_name < symbols->names_size ? symbols->names + symbol->st_name : "";
}

static inline bool symbol_is(const ElfW(Sym) * symbol, unsigned type)
{
    return ELF64_ST_TYPE(symbol->st_info) == type && symbol->st_shndx != SHN_UNDEF;
}
