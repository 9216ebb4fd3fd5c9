/* An ELF file that is known to be the one that was profiled, and its debug information. */
#pragma once

#include <time.h>

#include "symbol/address_table.h"

struct binary;

struct binary_search {
    const char *sysroot;     /* or NULL */
    const char *copy;        /* the module's file, as taken from its process; or NULL */
    time_t profile_time;     /* a file with no build ID to check must not be newer; 0 if unknown */
    bool skips_slow_sources; /* leave out the system's debug files and debuginfod, which are slow */
};

/* Returns NULL, and the cause in a few words, if no file is known to be the module's. */
struct binary *binary_open(const struct module *module, const struct binary_search *search,
                           const char **cause);
void binary_close(struct binary *binary);

/* In hexadecimal, interned; empty if the file has none. */
const char *binary_build_id(int descriptor);

bool binary_has_debug_info(struct binary *binary);

/* After that: why some or all of it can't be read, or NULL. */
const char *binary_debug_fault(const struct binary *binary);

void binary_list_segments(const struct binary *binary, struct address_table *table);

/* Adds the entry for a linker's address. */
void binary_resolve(struct binary *binary, uint64_t address, struct address_table *table);

/* How many bytes from the address on lie in the very same inlined calls; at least 1. */
uint64_t binary_same_inlining_size(struct binary *binary, uint64_t address);

struct code_range {
    uint64_t start, end;
};

/* The symbol, or else the unwind entry, that holds an address. Returns false if neither does. */
bool binary_find_code(struct binary *binary, uint64_t address, struct code_range *range);

const char *binary_path(const struct binary *binary);
unsigned binary_machine(const struct binary *binary); /* EM_X86_64, EM_AARCH64, ... */
