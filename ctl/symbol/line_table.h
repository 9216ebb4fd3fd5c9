/* The source line of each address of a unit. libdw would unpack and sort all of the unit's rows
 * first, which for Rust's standard library takes longer than all else in saving a run's names. */
#pragma once

#include "symbol/line_header.h"

struct line_table;

struct source_line {
    const char *file; /* interned; empty if it is not known */
    uint32_t line;
};

struct line_table *line_table_new(struct line_source source) NEVER_NULL;
void line_table_free(struct line_table *table);

struct source_line line_table_find(struct line_table *table, uint64_t address);

/* A file by its number, as in DW_AT_decl_file. */
const char *line_table_path(struct line_table *table, uint64_t file);
