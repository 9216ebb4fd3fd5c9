/* What the agent knows of the layout of glibc's heap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* glibc gives each arena but the first a chain of heaps of this size and alignment. */
#define GLIBC_HEAP_SIZE ((uintptr_t)64 << 20)

/* A chunk begins this far before its block. Its first word may be the last of the block before. */
enum { GLIBC_CHUNK_HEADER = 16, GLIBC_CHUNK_MIN = 32 };

/* The start of glibc's heap_info. */
struct glibc_heap_header {
    uintptr_t arena, previous, size, writable_size;
};

/* `room` is how much is mapped from the header on. */
static inline bool glibc_is_heap(const struct glibc_heap_header *header, uintptr_t room)
{
    return header->arena && header->arena % GLIBC_HEAP_SIZE < (uintptr_t)getpagesize() &&
           header->size && header->size <= header->writable_size &&
           header->writable_size <= GLIBC_HEAP_SIZE && header->size / 2 < room;
}

/* Whether the word before an address could be the size of a chunk that holds this many bytes. */
static inline bool glibc_could_be_block(uintptr_t address, uint64_t size)
{
    uint64_t chunk = ((const uint64_t *)address)[-1] & ~(uint64_t)7;
    return chunk % 16 == 0 && chunk >= GLIBC_CHUNK_MIN &&
           chunk - 8 - size <= 2 * (uint64_t)GLIBC_CHUNK_MIN;
}

/* What malloc_usable_size() gives for a block in use. */
static inline uint64_t glibc_usable_size(uintptr_t address)
{
    enum { IS_MAPPED = 2 };
    uint64_t word = ((const uint64_t *)address)[-1];
    return (word & ~(uint64_t)7) - (word & IS_MAPPED ? GLIBC_CHUNK_HEADER : 8);
}
