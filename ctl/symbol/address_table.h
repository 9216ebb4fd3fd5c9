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

struct symbolized_frame {
    const char *name;             /* empty for code with no name */
    const char *file, *decl_file; /* where this frame is, and where its function is defined */
    uint32_t line, decl_line;
    bool is_mangled; /* until address_table_frame(), since saving doesn't need the name tidy */
};

struct address_info {
    uint64_t address;
    uint64_t start;        /* of the code that holds it: a symbol or an unwind entry */
    uint32_t first, count; /* in frames: the function, then the calls inlined into it */
    bool from_debug_info;  /* otherwise a debug file may yet say more */
};

struct address_table {
    VECTOR(struct segment) segments;
    VECTOR(struct address_info) entries;
    VECTOR(struct symbolized_frame) frames;
    struct id_map ids;
    VECTOR(const char *) tidy_names;
    struct id_map tidy_name_ids; /* by the mangled name */
    bool has_debug_info, unsaved;
};

const struct address_info *address_table_find(const struct address_table *table, uint64_t address);

/* One of the table's frames, with its name tidy. It lasts until the next addition. */
const struct symbolized_frame *address_table_frame(struct address_table *table, uint32_t number);

/* Takes the frames from entry.first to the last. Keeps an earlier answer that is as good. */
void address_table_add(struct address_table *table, struct address_info entry);

/* Returns false if no segment holds the offset. */
bool address_table_link_address(const struct address_table *table, uint64_t offset,
                                uint64_t *address);

/* Adds what RECORDING/symbols holds under the key. */
void address_table_load(struct address_table *table, const char *recording, const char *key);

/* Opens RECORDING/symbols, and makes it first if need be. Returns -1 with errno. */
int symbols_folder_open(const char *recording);

/* Merges the table into its file there. Returns 0, or an errno value. */
int address_table_save(struct address_table *table, const char *recording, const char *key);

void address_table_free(struct address_table *table);
