/* What is known about the addresses of one binary, in memory and in a recording.
 *
 * Only the answers are kept, not the binary, so that saving is quick and the recording stays
 * small. Addresses are the linker's; the segments lead there from offsets in the file.
 */
#pragma once

#include "model/profile.h"

struct segment {
    uint64_t offset, address, size;
};

struct place_frame {
    const char *name;             /* empty for code with no name */
    const char *file, *home_file; /* where this frame is, and where its function is defined */
    uint32_t line, home_line;
};

struct place {
    uint64_t address;
    uint64_t start;        /* of the code that holds it: a symbol or an unwind entry */
    uint32_t first, count; /* in frames: the function, then the calls inlined into it */
    bool from_debug_info;  /* otherwise a debug file may yet say more */
};

struct places {
    VECTOR(struct segment) segments;
    VECTOR(struct place) places;
    VECTOR(struct place_frame) frames;
    struct id_map ids;
    bool has_debug_info, unsaved;
};

const struct place *places_find(const struct places *places, uint64_t address);

/* Takes the frames from place.first to the last. Keeps an earlier answer that is as good. */
void places_add(struct places *places, struct place place);

/* Returns false if no segment holds the offset. */
bool places_link_address(const struct places *places, uint64_t offset, uint64_t *address);

/* Adds what FOLDER/KEY.symbols.gz holds, if it is there. */
void places_load(struct places *places, const char *folder, const char *key);

/* Merges them into that file. Returns 0, or an errno value. */
int places_save(struct places *places, const char *folder, const char *key);

void places_free(struct places *places);
