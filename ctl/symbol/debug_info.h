/* Lines and inlined calls, from DWARF. Units and functions are indexed when first asked about. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/address_table.h"

struct debug_info;

struct debug_info *debug_info_new(Dwarf *dwarf) NEVER_NULL;
void debug_info_free(struct debug_info *info);

/* Why some units can't be read, or NULL. */
const char *debug_info_fault(const struct debug_info *info);

/* Appends the frames at an address to table->frames, outermost first; none if it is unknown. */
void debug_info_resolve(struct debug_info *info, uint64_t address, struct address_table *table);

/* How many bytes from the address on lie in the very same inlined calls; at least 1. */
uint64_t debug_info_same_inlining_size(struct debug_info *info, uint64_t address);
