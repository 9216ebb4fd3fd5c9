/* Which function holds an address, by the ELF symbols and their sizes. In a stripped binary most
 * code lies between symbols; the unwind table then still says where each function starts. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

#include "base/memory.h"

struct symbol {
    const char *name;     /* interned, and still mangled; or NULL */
    uint64_t start, size; /* if nothing is known, the address itself and 0 */
};

struct symbol_table;

struct symbol_table *symbol_table_new(Dwfl_Module *module, Elf *elf, GElf_Addr bias) NEVER_NULL;
struct symbol symbol_table_find(struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);
