/* From a process's addresses to frames, for the formats that carry the text of /proc/PID/maps. */
#pragma once

#include "read/reader.h"

struct mapped_range {
    uint64_t start, end, offset;
    uint32_t module;
};

/* Zero it, then set the profile. */
struct memory_map {
    struct profile *profile;
    VECTOR(struct mapped_range) ranges; /* the first that holds an address counts */
    struct id_map frames;               /* by address */
};

void memory_map_add(struct memory_map *map, struct mapped_range range, struct module module);

/* Adds the executable mappings in the remaining lines. */
void memory_map_read(struct memory_map *map, struct lines lines);

uint32_t memory_map_frame(struct memory_map *map, uint64_t address);
void memory_map_free(struct memory_map *map);
