/* The header of a line table, of DWARF 2 to 5: how its program is encoded, and its files. */
#pragma once

#include <elfutils/libdw.h>

#include "base/memory.h"
#include "symbol/dwarf_cursor.h"

/* Where a unit's line table is, and what it refers to. */
struct line_source {
    struct cursor table; /* to the end of .debug_line */
    struct cursor strings, line_strings;
    const char *folder; /* where the unit was compiled, or NULL */
};

struct line_file {
    const char *name;
    uint64_t folder;
    const char *path; /* NULL until needed */
};

NAMED_VECTOR(line_files, struct line_file);

struct line_header {
    struct cursor program;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* from opcode 1 on */
    const char *unit_folder;
    struct line_files folders, files;
};

/* The table is empty if the unit has none. */
struct line_source line_source_of(Dwarf_Die *unit);

/* A damaged header gives no files and an empty program. */
struct line_header line_header_read(struct line_source source);
void line_header_free(struct line_header *header);

/* Interned, and absolute if the unit's folder is; empty if there is no such file. */
const char *line_header_path(struct line_header *header, uint64_t file);
