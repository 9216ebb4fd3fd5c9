/* Lines and inlined calls, from DWARF. Units and functions are indexed when first asked about. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/places.h"

struct debug_info;

struct debug_info *debug_info_new(Dwarf *dwarf) NEVER_NULL;
void debug_info_free(struct debug_info *info);

/* Appends the frames at an address to places->frames, outermost first; none if it is unknown. */
void debug_info_resolve(struct debug_info *info, uint64_t address, struct places *places);

/* How many bytes from the address on lie in the very same inlined calls; at least 1. */
uint64_t debug_info_stretch(struct debug_info *info, uint64_t address);
