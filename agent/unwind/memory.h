/* Reading memory through pointers that may be bad. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Part of a stack as it once was. Another thread's stack must be read from a copy, since it may be
 * unmapped at any moment. */
struct stack_copy {
    uintptr_t start; /* where the first byte was */
    const void *bytes;
    size_t size;
    bool (*read_code)(uintptr_t address, void *code, size_t size); /* never faults; or NULL */
    uintptr_t *nearest_miss; /* if not NULL, falls to the lowest address wanted past the copy */
};

/* Zero it to read the process's memory, or set `copy`. */
struct memory {
    const struct stack_copy *copy;
    uintptr_t readable_start, readable_end;
};

/* Reads up to 8 bytes, as a number. The kernel is asked about each page before it is touched. */
bool memory_read(struct memory *memory, uintptr_t address, size_t size, uintptr_t *value);

/* Copies code, or leaves zeroes. With a stack copy, code outside loaded objects is left to its
 * `read_code`: that may be unmapped at any moment unless the calling thread is running it. */
bool memory_read_code(const struct memory *memory, uintptr_t address, void *code, size_t size);
