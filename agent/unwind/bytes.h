/* Reading DWARF's numbers from tables that the loader has mapped. Each call moves `*at` on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t read_fixed(const uint8_t **at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static inline uint64_t read_leb(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t read_unsigned(const uint8_t **at)
{
    return read_leb(at, false);
}

static inline int64_t read_signed(const uint8_t **at)
{
    return (int64_t)read_leb(at, true);
}

/* A block is a length and that many bytes. Returns where it began. */
static inline const uint8_t *skip_block(const uint8_t **at)
{
    const uint8_t *block = *at;
    uint64_t length = read_unsigned(at);
    *at += length;
    return block;
}
